"""WorldToolkit."""

from hive.tools.base import tool
from hive.tools.stateful import StatefulToolkit, choice
from hive.tools.world import state
from hive.tools.world.state import WorldState

__all__ = ["WorldState", "WorldToolkit"]


class WorldToolkit(StatefulToolkit):
    """A simulated economy of jobs, money, skills and gambling."""

    def __init__(self, world: WorldState, agent_id: str = "") -> None:
        self._world = world
        super().__init__(agent_id)

    @tool()
    def work(self) -> str:
        """Perform your job to earn its salary."""
        return self._world.work(self._me)

    @tool()
    def apply_job(self, job_id: str) -> str:
        """Apply for a job. You must be unemployed."""
        return self._world.apply_job(self._me, job_id)

    @tool()
    def quit_job(self) -> str:
        """Quit your job."""
        return self._world.quit_job(self._me)

    @tool()
    def learn(self, skill_name: str) -> str:
        """Pay for a lesson in a skill."""
        return self._world.learn(self._me, skill_name)

    @tool()
    def gamble(self, game: str = "blackjack", wager: float = 10.0) -> str:
        """Bet on blackjack or the lottery."""
        return self._world.gamble(self._me, game, wager)

    @tool()
    def query_world(self, query_type: str = "status") -> str:
        """Look up jobs, skills, finances, status or market."""
        reports = {
            "jobs": [self._jobs],
            "skills": [self._skills],
            "finances": [self._finances],
            "status": [self._finances, self._skills],
            "market": [self._jobs, _prices],
        }
        return "\n".join(report() for report in reports[choice("query_type", query_type, tuple(reports))])

    def _jobs(self) -> str:
        holders = self._world.job_holders()
        lines = []
        for job_id, job in state.JOBS.items():
            needs = f"{job.skill} at {state.REQUIRED_LEVEL}" if job.skill else "no skill"
            vacancy = f"taken by {holders[job_id]}" if job_id in holders else "open"
            lines.append(
                f"- {job_id} ({job_id.title()}): salary {job.salary:.2f}, requires {needs}, {vacancy}"
            )
        return "\n".join(lines)

    def _skills(self) -> str:
        levels = self._world.skills(self._me)
        return "Skills: " + ", ".join(f"{skill} {levels.get(skill, 0):.2f}" for skill in state.SKILLS)

    def _finances(self) -> str:
        account = self._world.account(self._me)
        job = (
            f"{account.job_id}, salary {state.JOBS[account.job_id].salary:.2f}" if account.job_id else "none"
        )
        return f"Balance: {account.balance:.2f}. Job: {job}."


def _prices() -> str:
    return (
        f"A lesson costs {state.LESSON_COST:.2f} and adds {state.LESSON_GAIN} "
        f"to one of: {', '.join(state.SKILLS)}.\n"
        f"Blackjack pays double {state.BLACKJACK_ODDS:.0%} of the time. "
        f"The lottery pays {state.LOTTERY_PRIZE:.2f} {state.LOTTERY_ODDS:.0%} of the time."
    )
