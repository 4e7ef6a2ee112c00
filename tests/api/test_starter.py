import pytest

import evoact


def test_the_written_campaign_runs_as_it_is_from_another_folder(tmp_path):
    campaign, *_ = evoact.init(tmp_path / "new")
    run = evoact.search(campaign, budget=2, workers=0, verdict=False, out=tmp_path / "run")
    assert len(run.trials) >= 2
    assert all(reference.score > 85 for reference in run.references)


def test_nothing_is_written_if_any_file_exists(tmp_path):
    (tmp_path / "task.py").write_text("mine")
    with pytest.raises(evoact.InputError, match=r"task\.py"):
        evoact.init(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
