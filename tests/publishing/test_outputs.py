import pytest

from morgan.publishing.outputs import agree


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("W1 was 0.165", "W1 was 0.164"),
        ("-0.00", "0.00"),
        ("<td>57%</td>", "<td>56%</td>"),
        ("1.23e-05", "1.24e-05"),
        ("12", "12.01"),
        ("4201.53", "4201.71"),
    ],
)
def test_rounding_is_allowed(first, second):
    assert agree(first, second) and agree(second, first)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1e-05", "1e-06"),
        ("1e-05", "2e-05"),
        ("1.5e+10", "1.5e+11"),
        ("1 of 3", "2 of 3"),
        ("4,000 rows", "4,001 rows"),
        ("0.995", "0.970"),
        ("0.995", "0.993"),
        ("90%", "92%"),
        ("90%", "90"),
        ("0.1", "0.19"),
        ("12", "12.9"),
        ("-0.5", "0.5"),
        ("0.5", "nan"),
        ("0.5", "0.5 0.5"),
        ("It holds.", "It does not hold."),
    ],
)
def test_anything_more_is_a_difference(first, second):
    assert not agree(first, second) and not agree(second, first)
