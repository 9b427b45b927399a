"""Accounts for every input file and field: a source declares its use, and the rest is checked."""

from transforms.sources.accounting.ledger import UsageLedger
from transforms.sources.accounting.summary import UsageSummary

__all__ = ["UsageLedger", "UsageSummary"]
