"""Turns the sensor's raw counts into degrees."""

SENSOR_MODEL = "BME688"
COUNTS_PER_DEGREE = 128


def to_celsius(counts: int) -> float:
    return counts / COUNTS_PER_DEGREE
