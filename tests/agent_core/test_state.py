"""Whatever order things happen in, the next request is valid, and extends the one before."""

import random

import pytest

from ferryman.agent_core import events
from ferryman.agent_core.state import State
from ferryman.plugins import Assistant, Call, Result, User


def assert_valid(messages):
    waiting = []
    for message in messages:
        if isinstance(message, Result):
            assert message.call == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call.id for call in getattr(message, "calls", ())]
    assert not waiting
    assert not isinstance(messages[-1], Assistant)


@pytest.mark.parametrize("rewinding", [False, True])
def test_random_orders_of_messages_calls_stops_and_crashes(rewinding):
    for seed in range(300):
        chance, state, said, last = random.Random(seed), State(), [], []

        def add(event, state=state):
            state.fold([(state.seq + 1, event)])

        def hear(chance=chance, said=said, add=add):
            said.append(f"message {len(said)}")
            add(events.Said(said[-1], events.Origin(chance.choice("ab")), continues=chance.random() < 0.2))

        for step in range(1000):
            roll = chance.random() if step < 60 else 1
            if roll < 0.25:
                hear()
            elif roll < 0.3:
                add(events.Resumed())
            elif roll < 0.4:
                add(events.Stopped())
                if rewinding:
                    add(chance.choice([events.Undone(), events.Retried()]))
            elif state.open_calls:
                id_ = chance.choice(state.open_calls).id
                add(events.Finished(id_, "result") if id_ in state.turn.started else events.Started(id_))
            elif state.awake:
                request, seen = state.messages, state.seen
                assert_valid(request)
                assert rewinding or request[: len(last)] == last
                last = request
                if roll < 0.5:
                    hear()
                calls = tuple(Call(f"{step}-{n}", "tool", "{}") for n in range(chance.choice([0, 0, 1, 3])))
                failure = chance.choice([events.Failed("why", seen), events.Stalled("why", 0, False, False)])
                add(failure if 0.9 < roll < 1 else events.Replied(Assistant("text", calls), seen))
            elif step >= 60:
                break
        assert not state.awake
        heard = [each.text for each in state.history if isinstance(each, User) and each.text in said]
        assert rewinding or heard == said
