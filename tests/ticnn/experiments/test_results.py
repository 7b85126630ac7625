from ticnn.experiments.results import paired_difference


def test_a_paired_difference_by_hand():
    # The differences are 1, 2 and 3: a deviation of 1, and so a margin of 4.303 / sqrt(3).
    found = paired_difference("gain", [11, 52, 33], [10, 50, 30])
    assert found == {"gain": 2, "interval": (-0.48, 4.48)}
