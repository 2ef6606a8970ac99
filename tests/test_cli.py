import re
import subprocess
import sys
from importlib.metadata import version

from typer.testing import CliRunner

from edgewise.cli import app


def test_the_demo_beats_random_and_ends_with_a_report(tmp_path):
    result = CliRunner().invoke(app, ["demo", "-o", str(tmp_path)])
    assert result.exit_code == 0, result.output
    rows = [(line.split()[1], re.findall(r"\d\.\d\d", line)) for line in result.output.splitlines() if "│" in line]
    assert len(rows) >= 6
    assert all((float(figures[2]) > 0.5) == (name != "random") for name, figures in rows)
    assert "no nitro group" in (tmp_path / "report.html").read_text()
    assert "--overwrite" in CliRunner().invoke(app, ["demo", "-o", str(tmp_path)]).output


def test_a_folder_that_cannot_be_made_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    result = CliRunner().invoke(app, ["demo", "-o", str(tmp_path / "file" / "below")])
    assert result.exit_code == 1
    assert "is a file" in result.output


def test_the_version():
    assert CliRunner().invoke(app, ["--version"]).output == f"edgewise {version('edgewise')}\n"


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from edgewise.cli import app; app(['explain', '--help'], standalone_mode=False);"
        "assert not {'torch', 'pandas', 'numpy', 'rdkit'} & {*sys.modules}"
    )
    assert "--budget" in subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.decode()
