"""The tables of hive.db. A released migration is never edited: a change is a new entry."""

from pathlib import Path

from hive.memory.database import Database
from hive.settings.paths import hive_home

MIGRATIONS = (
    """
    CREATE TABLE agents (
        agent_id TEXT PRIMARY KEY COLLATE NOCASE, name TEXT COLLATE NOCASE, role TEXT, toolkits TEXT,
        model TEXT, base_url TEXT, status TEXT, parent_id TEXT, depth INTEGER, task TEXT,
        max_cycles INTEGER, age INTEGER, result TEXT);
    CREATE TABLE goals (
        goal_id TEXT PRIMARY KEY, agent_id TEXT, objective TEXT, kind TEXT, origin TEXT, status TEXT,
        result TEXT, stalls INTEGER, created_at TEXT);
    CREATE INDEX goals_by_agent ON goals (agent_id, status);
    CREATE TABLE steps (goal_id TEXT, step TEXT, value BLOB, PRIMARY KEY (goal_id, step));
    CREATE TABLE schedules (
        schedule_id TEXT PRIMARY KEY, agent_id TEXT, objective TEXT, every_n_cycles INTEGER,
        last_fired INTEGER);
    CREATE TABLE messages (
        message_id TEXT PRIMARY KEY, type TEXT, from_agent TEXT, to_agent TEXT, subject TEXT, body TEXT,
        priority INTEGER, thread_id TEXT, reply_to TEXT, read INTEGER, created_at TEXT);
    CREATE INDEX messages_by_recipient ON messages (to_agent, read);
    CREATE TABLE letters (from_agent TEXT, to_agent TEXT, message TEXT, created_at TEXT);
    CREATE TABLE notepads (agent_id TEXT, content TEXT, created_at TEXT);
    CREATE TABLE facts (agent_id TEXT, key TEXT, value TEXT, PRIMARY KEY (agent_id, key));
    CREATE TABLE tasks (
        task_id TEXT PRIMARY KEY, agent_id TEXT, description TEXT, priority TEXT, due TEXT, status TEXT,
        created_at TEXT);
    CREATE TABLE alarms (
        alarm_id TEXT PRIMARY KEY, agent_id TEXT, description TEXT, fire_at REAL, status TEXT,
        claimed_until REAL);
    CREATE TABLE accounts (agent_id TEXT PRIMARY KEY, balance REAL, job_id TEXT UNIQUE);
    CREATE TABLE skills (agent_id TEXT, skill TEXT, level REAL, PRIMARY KEY (agent_id, skill));
    """,
)


def database_in(hive_dir: Path | str | None) -> Database:
    """The one database of a hive directory, by default that of HIVE's home."""
    return Database(Path(hive_dir or hive_home()) / "hive.db", MIGRATIONS)
