from .record import Experiment as Experiment, Summary as Summary
from .store import Store as Store
from .summary import describe_run as describe_run
from .tables import (
    Conditions as Conditions,
    Ranking as Ranking,
    Row as Row,
    Table as Table,
    make_tables as make_tables,
)
