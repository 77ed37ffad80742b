"""Alarms, and which checker rings each."""

from msgspec import Struct

from hive.memory.database import Table, Transaction, reads, writes

CLAIM_SECONDS = 60


class Alarm(Struct, frozen=True):
    alarm_id: str
    agent_id: str
    description: str
    fire_at: float  # seconds since the epoch
    status: str = "pending"  # or fired, or cancelled
    claimed_until: float = 0.0


class Alarms(Table):
    @writes
    def add(self, tx: Transaction, agent_id: str, description: str, fire_at: float) -> Alarm:
        alarm = Alarm(tx.new_id("alarm"), agent_id, description, fire_at)
        tx.insert("alarms", alarm)
        return alarm

    @reads
    def pending(self, tx: Transaction, agent_id: str) -> list[Alarm]:
        sql = "SELECT * FROM alarms WHERE agent_id = ? AND status = 'pending' ORDER BY fire_at"
        return tx.rows(Alarm, sql, agent_id)

    @writes
    def cancel(self, tx: Transaction, agent_id: str, alarm_id: str) -> bool:
        sql = "UPDATE alarms SET status = 'cancelled' WHERE agent_id = ? AND alarm_id = ? AND status = 'pending'"
        return bool(tx.run(sql, agent_id, alarm_id))

    @writes
    def claim_due(self, tx: Transaction, moment: float) -> Alarm | None:
        """Hand one due alarm to one checker. The claim lapses, so a checker that dies loses no alarm."""
        sql = (
            "SELECT * FROM alarms WHERE status = 'pending' AND max(fire_at, claimed_until) <= ? "
            "ORDER BY fire_at"
        )
        if alarm := tx.row(Alarm, sql, moment):
            until = moment + CLAIM_SECONDS
            tx.run("UPDATE alarms SET claimed_until = ? WHERE alarm_id = ?", until, alarm.alarm_id)
        return alarm

    @writes
    def mark_fired(self, tx: Transaction, alarm_id: str) -> None:
        tx.run("UPDATE alarms SET status = 'fired' WHERE alarm_id = ?", alarm_id)
