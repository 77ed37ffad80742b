"""What each agent does next, and what follows when a goal ends. Each decision is one transaction."""

from hive.memory.agents import AgentRecord, get_agent, living_children
from hive.memory.database import Table, Transaction, writes
from hive.memory.goals import Goal, add_goal, close_goal, pending_goals
from hive.memory.schedules import CYCLE, fire_due_schedule
from hive.text import clip
from hive.tools.a2a.store import REPLY_TYPES, A2AMessage, MessageType, get_message, mark_read, post_reply
from hive.tools.sub_agents.manager import conclude
from hive.tools.world.state import pay_salaries


class Agenda(Table):
    @writes
    def begin_cycle(self, tx: Transaction) -> None:
        """Count the cycle and pay for it together, so that a kill neither skips nor doubles a payday."""
        tx.count_up(CYCLE)
        pay_salaries(tx)

    @writes
    def next_goals(self, tx: Transaction, agent_ids: list[str]) -> dict[str, Goal]:
        """For each agent: its oldest goal, else its most urgent message, else a schedule that is due."""
        goals = {}
        for agent_id in agent_ids:
            oldest = next(iter(pending_goals(tx, agent_id)), None)
            if goal := oldest or _wake_for_message(tx, agent_id) or fire_due_schedule(tx, agent_id):
                goals[agent_id] = goal
        return goals

    @writes
    def start(self, tx: Transaction, goal: Goal) -> None:
        sql = "UPDATE goals SET stalls = stalls + 1, result = '' WHERE goal_id = ? AND status = 'pending'"
        tx.run(sql, goal.goal_id)

    @writes
    def pause(self, tx: Transaction, goal: Goal, reason: str = "") -> None:
        sql = "UPDATE goals SET stalls = 0, result = ? WHERE goal_id = ? AND status = 'pending'"
        tx.run(sql, reason, goal.goal_id)

    @writes
    def finish(self, tx: Transaction, goal: Goal, result: str, *, succeeded: bool) -> None:
        if not close_goal(tx, goal, "completed" if succeeded else "failed", result):
            return
        if goal.kind == "message" and (message := get_message(tx, goal.origin)):
            _answer_if_owed(tx, message, result, succeeded)
        if (agent := get_agent(tx, goal.agent_id)) and agent.parent_id:
            _conclude_if_done(tx, agent, result, succeeded)


def _wake_for_message(tx: Transaction, agent_id: str) -> Goal | None:
    sql = "SELECT * FROM messages WHERE to_agent = ? AND read = 0 AND type != ? ORDER BY priority, rowid"
    message = tx.row(A2AMessage, sql, agent_id, MessageType.ACK)
    if message is None:
        return None
    mark_read(tx, message.message_id)
    parts = [f"Another agent sent you a message.\n{message.text}"]
    if earlier := get_message(tx, message.reply_to):
        parts.append(f"It answers your message {earlier.message_id}:\n{clip(earlier.body, 2000)}")
    if message.type in REPLY_TYPES:
        parts.append("Unless you reply with a tool, your final answer is sent as the reply.")
    else:
        parts.append("It needs no reply. Go on with what you asked it for.")
    return add_goal(tx, agent_id, "\n\n".join(parts), "message", message.message_id)


def _answer_if_owed(tx: Transaction, message: A2AMessage, result: str, succeeded: bool) -> None:
    sql = "SELECT 1 FROM messages WHERE reply_to = ? AND type != ?"
    if message.type not in REPLY_TYPES or tx.value(sql, message.message_id, MessageType.ACK):
        return
    # The outcome of a DELEGATE goes as a RESPONSE, since an ACK would not wake its sender.
    kind = MessageType.RESPONSE if message.type is MessageType.DELEGATE else None
    post_reply(tx, message, result, kind if succeeded else MessageType.REJECT)


def _conclude_if_done(tx: Transaction, child: AgentRecord, result: str, succeeded: bool) -> None:
    sql = "SELECT 1 FROM goals WHERE kind = 'delegation' AND origin = ? AND status = 'pending'"
    waits = pending_goals(tx, child.agent_id) or living_children(tx, child.agent_id)
    if succeeded and (waits or tx.value(sql, child.agent_id)):
        tx.run("UPDATE agents SET result = ? WHERE agent_id = ?", result, child.agent_id)
    else:
        conclude(tx, child, "completed" if succeeded else "failed", result)
