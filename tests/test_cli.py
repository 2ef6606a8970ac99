import re

from matplotlib.image import imread
from typer.testing import CliRunner

from edgewise.cli import app


def test_the_demo_beats_random_and_draws(tmp_path):
    result = CliRunner().invoke(app, ["demo", "-o", str(tmp_path)])
    assert result.exit_code == 0, result.output
    rows = [(line.split()[1], re.findall(r"\d\.\d\d", line)) for line in result.output.splitlines() if "│" in line]
    assert len(rows) >= 6
    assert all((float(figures[2]) > 0.5) == (name != "random") for name, figures in rows)
    assert imread(tmp_path / "explanations.png").std() > 0.05


def test_a_folder_that_cannot_be_made_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    result = CliRunner().invoke(app, ["demo", "-o", str(tmp_path / "file")])
    assert result.exit_code == 1
    assert "Error:" in result.output
