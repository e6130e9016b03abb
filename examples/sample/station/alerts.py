"""Decides when the grower should be woken."""

FROST_ALERT_C = 2.5
WIND_ALERT_KMH = 65


def alerts(celsius: float, wind_kmh: float) -> list[str]:
    found = []
    if celsius <= FROST_ALERT_C:
        found.append("frost")
    if wind_kmh >= WIND_ALERT_KMH:
        found.append("wind")
    return found
