"""The rules and the ledger of the simulated economy. Its money is play money."""

import math
import random
from pathlib import Path

from msgspec import Struct

from hive.memory.database import Transaction
from hive.memory.schema import database_in
from hive.tools.base import ToolError
from hive.tools.stateful import choice


class Job(Struct, frozen=True):
    salary: float
    skill: str | None = None


JOBS = {
    "researcher": Job(40),
    "analyst": Job(50),
    "teacher": Job(60, "teaching"),
    "reviewer": Job(70, "testing"),
    "architect": Job(100, "coding"),
}
SKILLS = ("analysis", "testing", "writing", "coding", "research", "teaching")
GAMES = ("blackjack", "lottery")
STARTING_BALANCE = 100.0
LESSON_COST = 80.0
LESSON_GAIN = 0.25
REQUIRED_LEVEL = 0.5
BLACKJACK_ODDS = 0.48
LOTTERY_ODDS = 0.05
LOTTERY_PRIZE = 200.0


class Account(Struct):
    agent_id: str
    balance: float = STARTING_BALANCE
    job_id: str | None = None


class _Skill(Struct):
    skill: str
    level: float


def pay_salaries(tx: Transaction) -> None:
    for job_id, job in JOBS.items():
        tx.run("UPDATE accounts SET balance = balance + ? WHERE job_id = ?", job.salary, job_id)


class WorldState:
    """Each action is one transaction, and returns what happened or raises ToolError."""

    def __init__(self, hive_dir: Path | str | None = None, rng: random.Random | None = None) -> None:
        self._database = database_in(hive_dir)
        self._rng = rng or random.Random()

    def account(self, agent_id: str) -> Account:
        with self._database.reading() as tx:
            return _account(tx, agent_id)

    def skills(self, agent_id: str) -> dict[str, float]:
        with self._database.reading() as tx:
            return _skills(tx, agent_id)

    def job_holders(self) -> dict[str | None, str]:
        with self._database.reading() as tx:
            employed = tx.rows(Account, "SELECT * FROM accounts WHERE job_id IS NOT NULL")
        return {account.job_id: account.agent_id for account in employed}

    def work(self, agent_id: str) -> str:
        with self._database.writing() as tx:
            account = _account(tx, agent_id)
            if account.job_id is None:
                raise ToolError("You have no job. Apply for one first.")
            salary = JOBS[account.job_id].salary
            account.balance += salary
            _save(tx, account)
        return f"You worked as {account.job_id} and earned {salary:.2f}. Balance: {account.balance:.2f}."

    def apply_job(self, agent_id: str, job_id: str) -> str:
        job_id = choice("job_id", job_id, tuple(JOBS))
        job = JOBS[job_id]
        with self._database.writing() as tx:
            account = _account(tx, agent_id)
            if account.job_id:
                raise ToolError(f"You already work as {account.job_id}. Quit first.")
            if holder := tx.value("SELECT agent_id FROM accounts WHERE job_id = ?", job_id):
                raise ToolError(f"The {job_id} job is taken by {holder}.")
            if job.skill and _skills(tx, agent_id).get(job.skill, 0) < REQUIRED_LEVEL:
                raise ToolError(f"The {job_id} job requires {job.skill} at {REQUIRED_LEVEL}. Learn it first.")
            account.job_id = job_id
            _save(tx, account)
        return f"Hired as {job_id}, at a salary of {job.salary:.2f}."

    def quit_job(self, agent_id: str) -> str:
        with self._database.writing() as tx:
            sql = "UPDATE accounts SET job_id = NULL WHERE agent_id = ? AND job_id NOT NULL"
            if not tx.run(sql, agent_id):
                raise ToolError("You have no job to quit.")
        return "You quit your job."

    def learn(self, agent_id: str, skill_name: str) -> str:
        skill = choice("skill_name", skill_name, SKILLS)
        with self._database.writing() as tx:
            account = _account(tx, agent_id)
            level = _skills(tx, agent_id).get(skill, 0) + LESSON_GAIN
            if level > 1:
                raise ToolError(f"You have already mastered {skill}.")
            if account.balance < LESSON_COST:
                raise ToolError(f"A lesson costs {LESSON_COST:.2f}, and you have {account.balance:.2f}.")
            account.balance -= LESSON_COST
            _save(tx, account)
            tx.run("INSERT OR REPLACE INTO skills VALUES (?, ?, ?)", agent_id, skill, level)
        return f"Your {skill} is now {level:.2f}. Balance: {account.balance:.2f}."

    def gamble(self, agent_id: str, game: str, wager: float) -> str:
        game = choice("game", game, GAMES)
        if not (math.isfinite(wager) and wager >= 0.01):
            raise ToolError("The wager must be at least 0.01.")
        with self._database.writing() as tx:
            account = _account(tx, agent_id)
            stake = round(min(wager, account.balance), 2)
            if stake <= 0:
                raise ToolError("You have no money to bet.")
            odds = BLACKJACK_ODDS if game == "blackjack" else LOTTERY_ODDS
            prize = 2 * stake if game == "blackjack" else LOTTERY_PRIZE
            winnings = prize if self._rng.random() < odds else 0
            account.balance = round(account.balance - stake + winnings, 2)
            _save(tx, account)
        outcome = f"won {winnings:.2f}" if winnings else "lost"
        return f"You bet {stake:.2f} on {game} and {outcome}. Balance: {account.balance:.2f}."


def _account(tx: Transaction, agent_id: str) -> Account:
    return tx.row(Account, "SELECT * FROM accounts WHERE agent_id = ?", agent_id) or Account(agent_id)


def _skills(tx: Transaction, agent_id: str) -> dict[str, float]:
    rows = tx.rows(_Skill, "SELECT * FROM skills WHERE agent_id = ?", agent_id)
    return {row.skill: row.level for row in rows}


def _save(tx: Transaction, account: Account) -> None:
    tx.run("DELETE FROM accounts WHERE agent_id = ?", account.agent_id)
    tx.insert("accounts", account)
