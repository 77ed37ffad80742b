"""Handing work to another agent."""

from hive.tools.delegation.toolkit import DaemonDelegationToolkit, DelegationEngine, DelegationToolkit

__all__ = ["DaemonDelegationToolkit", "DelegationEngine", "DelegationToolkit"]
