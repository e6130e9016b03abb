"""What a late book costs."""

FINE_PER_DAY_PENCE = 15
FINE_CAP_PENCE = 450


def compute_fine(days_late: int) -> int:
    return min(max(days_late, 0) * FINE_PER_DAY_PENCE, FINE_CAP_PENCE)
