"""The batch job on a Ray cluster. Ray is imported only once there is work for it."""
