import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from nuosc_dnn.core.errors import NuoscWarning
from nuosc_dnn.events.selection import Tally, select, selected_chunks
from nuosc_dnn.events.source import open_events, read_events


def test_shipped_sample(shipped):
    assert sorted((int(chunk.neutrino[0]), len(chunk)) for chunk in shipped) == [
        (n, 25_000) for n in (-14, -12, 12, 14)
    ]
    assert len(np.unique([chunk.key for chunk in shipped])) == 100_000


@pytest.mark.parametrize("size", [7, 100, 10_000])
def test_parts_and_chunks_make_up_the_whole(size, sample, write, assert_same, tmp_path):
    source = open_events([write.flat(tmp_path / "a.root", sample[:50]), write.hepmc(tmp_path / "b", sample[50:90])])
    whole = read_events(source)
    sent = [pickle.loads(pickle.dumps(part)).read() for part in source.parts(size)]
    with ThreadPoolExecutor(2) as threads:
        threaded = list(threads.map(lambda part: part.read(), source.parts(size)))
    for pieces in (sent, threaded, list(source.chunks(size))):
        assert max(map(len, pieces)) <= size
        assert {tuple(piece.provenance.inputs) for piece in pieces} == {("a.root",), ("b",)}
        assert_same(whole.concatenate(pieces), whole)
    assert_same(whole.concatenate(part.read() for part in whole.parts(size)), whole)
    assert whole.provenance == source.provenance


def test_keys(sample, write, tmp_path):
    def keys(events):
        return read_events(write.flat(tmp_path / "a.root", events)).key

    assert (keys(sample[:20]) == keys(sample)[:20]).all()
    assert len(set(keys(sample[np.zeros(50, int)]))) == 50
    one_energy = replace(sample, energy=np.full(len(sample), 2.0))
    assert not set(keys(one_energy[:30])) & set(keys(one_energy[30:60]))


def test_a_file_named_twice_counts_once(sample, write, tmp_path):
    first = write.flat(tmp_path / "a[1].root", sample[:10])
    write.gst(tmp_path / "b.root", sample[:5])
    (tmp_path / "link").symlink_to(first)
    assert len(read_events([first, str(tmp_path / "*.root"), tmp_path / "link"])) == 15


def test_no_file_vanishes_beside_another(sample, write, tmp_path):
    events, ones = sample[:10], np.ones(10)
    write.flat(tmp_path / "a.root", events, Weight=3 * ones)
    write.flat(tmp_path / "b.root", events, Weight=1e-38 * ones)
    write.nuwro(tmp_path / "c.root", events)
    with pytest.warns(NuoscWarning, match="normalised differently"):
        np.testing.assert_allclose(read_events(tmp_path / "*.root").weight, np.repeat([3, 1, 1], 10))


def test_selection_accounts_for_every_event_once(sample):
    events = sample[:40]
    neutrino, charged_current, target = events.neutrino.copy(), events.charged_current.copy(), events.target.copy()
    neutrino[:3], charged_current[2:7], target[5:10] = 16, False, 1000060120
    neutrino[20] *= -1
    mixed = replace(events, neutrino=neutrino, charged_current=charged_current, target=target)
    kept, tally = select(mixed)
    np.testing.assert_array_equal(kept.key, np.delete(events.key, [*range(7), 20]))
    assert sum((select(chunk)[1] for chunk in mixed.chunks(3)), Tally()) == tally
    with pytest.warns(NuoscWarning) as caught:
        assert sum(map(len, selected_chunks(mixed, size=3))) == 32
    left_out, targets = (str(warning.message) for warning in caught)
    assert "8 of 40 events: 5 neutral-current, 2 neither νe nor νμ, 1 with no outgoing lepton" in left_out
    assert "3 on C12" in targets
