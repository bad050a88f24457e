"""What a run leaves behind: the only input of loggers, figures and tables. docs/runs.md has the format."""

from grmp.records.reading import CONFIG, FIGURES, ROUNDS, SET_ASIDE, SUMMARY, Run, read_run
from grmp.records.rounds import FORMAT, ClientRecord, RoundRecord
from grmp.records.settings import OPERATIONAL_KEYS, flatten

__all__ = ["CONFIG", "FIGURES", "FORMAT", "OPERATIONAL_KEYS", "ROUNDS", "SET_ASIDE", "SUMMARY"]
__all__ += ["ClientRecord", "RoundRecord", "Run", "flatten", "read_run"]
