import pytest

from dwkmeans.sources.text import files


@pytest.fixture(params=["Arrow", "DuckDB"])
def either_parser(request, monkeypatch):
    """A test's files are small, and would otherwise seldom reach the parser of large ones."""
    if request.param == "DuckDB":
        monkeypatch.setattr(files, "parse_regular", lambda *arguments: None)
    return request.param
