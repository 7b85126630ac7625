"""What a picture shows in its parts: keypoints, and a large model's patches."""
