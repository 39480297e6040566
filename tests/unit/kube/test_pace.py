from podledger.connector.kube.pace import ALLOWANCE, CALM_PER_S, Pace


def floods(*arrivals):
    """After each (milliseconds since the last, changes)."""
    clock, verdicts = [0], []
    pace = Pace(lambda: clock[0])
    for gap_ms, changes in arrivals:
        clock[0] += gap_ms
        pace.count(changes)
        verdicts.append(pace.is_flood)
    return verdicts


def test_neither_the_calm_rate_nor_one_small_burst_is_a_flood():
    assert not any(floods((0, ALLOWANCE - 1), *[(1000 / CALM_PER_S, 1)] * 1000))


def test_twice_the_calm_rate_is_soon_a_flood():
    assert all(floods(*[(500 / CALM_PER_S, 1)] * 1000)[2 * ALLOWANCE :])


def test_the_greatest_flood_is_over_in_half_a_second():
    assert floods((0, 10**6), (500, 0)) == [True, False]
