from podledger.model.decisions import Decision
from podledger.model.records import unpack
from podledger.processor.pulse import PREFIX, Pulses, pulse_time_ms


def test_pulses_are_spaced_for_each_cluster_and_survive_a_clock_set_back():
    pulses = Pulses()
    ticks = [("a", 100), ("a", 110), ("b", 111), ("a", 120), ("a", 50)]
    records = [each for name, at_s in ticks for each in pulses.after_tick(name, at_s * 1000)]
    told = [(each.cluster, pulse_time_ms(each.value)) for each in records]
    assert told == [("a", 100_000), ("b", 111_000), ("a", 120_000), ("a", 50_000)]


def test_a_pulse_holds_no_decisions_and_nothing_else_passes_for_one():
    [pulse] = Pulses().after_tick("a", 100_000)
    assert list(unpack(Decision, pulse.value)) == []
    for other in (b"", b"123}", PREFIX + b"null}", PREFIX + b"9" * 30 + b"}"):
        assert pulse_time_ms(other) is None
