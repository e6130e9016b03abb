use std::time::Duration;

use super::scene::{Fact, Fact::*, Scene, check, describe};
use crate::{
    machine::{Budget, Place},
    model::{
        Finish,
        ModelErrorKind::{ContextOverflow, Server},
    },
};

#[test]
fn a_run_without_a_prompt_fails() {
    assert_eq!(describe(&Scene::new(|_| {}).next()), "fail");
}

#[test]
fn a_reply_without_calls_ends_the_turn_or_is_sent_back() {
    check(
        |_| {},
        &[
            (&[], "ask 1"),
            (&[Said("Hi")], "stop Answered with Hi"),
            (&[Said("Hi"), Obeyed], "wait Answered"),
            (&[Said("Hi"), Obeyed, Prompted, NewAttempt], "ask 1"),
            (&[Ended(Finish::Truncated)], "stop Truncated"),
            (&[Ended(Finish::Refused)], "stop Refused"),
            (&[Ended(Finish::Unfinished)], "end the step"),
            (&[Ended(Finish::BrokenCall)], "tell BrokenCall"),
            (&[Said("")], "tell EmptyReply"),
            (&[Said(""), Obeyed, NewAttempt], "ask 2"),
            (&[Said(""), Obeyed, Said("")], "tell EmptyReply"),
            (&[Said(""), Obeyed, Said(""), Obeyed, Said("")], "stop EmptyReplies"),
        ],
    );
}

#[test]
fn all_calls_are_reviewed_before_any_runs_and_only_reads_run_together() {
    const CALLS: Fact = Called(&["read", "read", "write"]);
    check(
        |_| {},
        &[
            (&[CALLS], "review 1"),
            (&[CALLS, Allowed(1), Allowed(2)], "review 3"),
            (&[CALLS, Allowed(1), Allowed(2), Allowed(3)], "execute [1, 2]"),
            (&[CALLS, Allowed(1), Allowed(2), Held(3)], "wait Paused"),
            (&[CALLS, Denied(1), Denied(2), Allowed(3)], "execute [3]"),
            (&[Called(&["write", "read"]), Allowed(1), Allowed(2)], "execute [1]"),
            (&[Called(&["unknown", "read"])], "settle 1 Failed"),
            (&[Called(&["read"]), Allowed(1), Started(1), Finished(1)], "end the step"),
        ],
    );
}

#[test]
fn after_a_crash_a_read_runs_again_and_a_write_waits() {
    check(
        |_| {},
        &[
            (&[Called(&["read"]), Allowed(1), Started(1), NewAttempt], "execute [1]"),
            (&[Called(&["write"]), Allowed(1), NewAttempt], "execute [1]"),
            (&[Called(&["write"]), Allowed(1), Started(1), NewAttempt], "hold 1 Interrupted"),
            (&[Called(&["write"]), Allowed(1), Started(1), NewAttempt, Obeyed], "wait Paused"),
        ],
    );
}

#[test]
fn a_halt_gives_every_call_a_result_first() {
    const CALLS: Fact = Called(&["write", "write"]);
    check(
        |_| {},
        &[
            (&[Cancelled], "stop Cancelled"),
            (&[CALLS, Allowed(1), Started(1), Cancelled], "settle 1 Interrupted"),
            (&[CALLS, Allowed(1), Started(1), Cancelled, Obeyed], "settle 2 Skipped"),
            (&[CALLS, Cancelled, Obeyed, Obeyed], "stop Cancelled"),
            (&[CALLS, Finished(1), ToolFailed, Cancelled, Obeyed], "stop Failed"),
            (&[Read(10), ConditionMet], "stop Condition"),
            (&[Said("Hi"), Cancelled], "stop Answered with Hi"),
        ],
    );
}

#[test]
fn steering_lands_between_steps_and_a_follow_up_after_the_answer() {
    check(
        |_| {},
        &[
            (&[FollowedUp], "ask 1"),
            (&[FollowedUp, Steered], "deliver 1"),
            (&[Called(&["read"]), Steered], "review 1"),
            (&[FollowedUp, Said("Hi")], "deliver 0"),
            (&[FollowedUp, Said("Hi"), Obeyed, NewAttempt], "ask 1"),
            (&[FollowedUp, Said("Hi"), Cancelled], "stop Answered with Hi"),
            (&[FollowedUp, Ended(Finish::Refused)], "stop Refused"),
            (&[Said("Hi"), Obeyed, FollowedUp], "deliver 0"),
        ],
    );
}

#[test]
fn the_last_step_is_announced_and_then_the_cap_holds() {
    check(
        |rules| rules.max_steps = 2,
        &[
            (&[Read(10)], "tell LastStep(StepCap)"),
            (&[Read(10), Obeyed], "ask 2, the last"),
            (&[Read(10), Obeyed, Said("Hi")], "stop StepCap with Hi"),
            (&[Read(10), Obeyed, Read(10)], "stop StepCap"),
        ],
    );
    check(
        |rules| (rules.max_steps, rules.last_step_answers) = (2, false),
        &[(&[Read(10)], "ask 2"), (&[Read(10), Read(10)], "stop StepCap")],
    );
}

#[test]
fn a_repeated_call_is_warned_of_twice_and_then_the_model_is_stuck() {
    check(
        |rules| rules.max_repeats = Some(5),
        &[
            (&[Read(10); 2], "ask 3"),
            (&[Read(10); 3], "tell Repetition"),
            (&[Read(10); 4], "tell Repetition"),
            (&[Read(10); 5], "tell LastStep(Stuck)"),
        ],
    );
    check(|rules| rules.last_step_answers = false, &[(&[Read(10); 5], "stop Stuck")]);
    check(|rules| rules.max_repeats = None, &[(&[Read(10); 9], "ask 10")]);
}

#[test]
fn a_budget_keeps_room_for_the_answer() {
    check(
        |rules| rules.budget = Budget::new().with_tokens(1000),
        &[
            (&[Read(200)], "ask 2"),
            (&[Read(300)], "tell LastStep(TokenBudget)"),
            (&[Read(500)], "stop TokenBudget"),
        ],
    );
    check(
        |rules| rules.budget = Budget::new().with_calls(1),
        &[
            (&[Called(&["read", "read"]), Allowed(1)], "settle 2 Skipped"),
            (&[Read(10)], "tell LastStep(CallBudget)"),
        ],
    );
    check(
        |rules| rules.budget = Budget::new().with_time(Duration::from_secs(100)),
        &[
            (&[At(20), Read(10)], "ask 2"),
            (&[At(20), Read(10), At(50)], "tell LastStep(TimeBudget)"),
            (&[At(100)], "stop TimeBudget"),
        ],
    );
    check(
        |rules| rules.budget = Budget::new().with_cost(1.0),
        &[(&[Called(&["read"])], "fail"), (&[Called(&["read"]), NewAttempt], "review 1")],
    );
}

#[test]
fn an_overflow_is_compacted_five_times_at_most() {
    const OVERFLOW: Fact = NoResponse(ContextOverflow);
    check(
        |_| {},
        &[
            (&[NoResponse(Server)], "fail"),
            (&[NoResponse(Server), NewAttempt], "ask 1"),
            (&[NoResponse(Server), Cancelled], "stop Cancelled"),
            (&[OVERFLOW], "compact"),
            (&[OVERFLOW, Shrunk], "ask 1"),
            (&[OVERFLOW, NotShrunk], "fail"),
            (&[OVERFLOW; 5], "compact"),
            (&[OVERFLOW; 6], "fail"),
        ],
    );
}

#[test]
fn a_crowded_window_is_compacted_once_before_a_request() {
    check(
        |_| {},
        &[
            (&[Read(7900)], "ask 2"),
            (&[Read(8100)], "compact"),
            (&[Read(8100), NotShrunk], "ask 2"),
            (&[Read(8100), Shrunk], "ask 2"),
        ],
    );
}

#[test]
fn first_looks_come_before_the_first_step() {
    check(
        |rules| rules.places = vec![Place::FirstLook; 2],
        &[
            (&[], "look 0"),
            (&[Proposed(&["read"])], "review 1"),
            (&[Proposed(&["read"]), Finished(1)], "look 1"),
            (&[Proposed(&["read"]), Finished(1), Proposed(&[])], "show the looks"),
            (&[Proposed(&["read"]), Finished(1), Proposed(&[]), Obeyed], "ask 1"),
            (&[Proposed(&[]), Proposed(&[])], "ask 1"),
        ],
    );
}

#[test]
fn an_answer_stands_only_once_it_has_passed() {
    check(
        |rules| (rules.checks_answers, rules.answer_retries) = (true, 1),
        &[
            (&[Said("Hi")], "check Hi"),
            (&[Said("Hi"), Passed], "stop Answered with Hi"),
            (&[Said("Hi"), Cancelled], "stop Cancelled"),
            (&[Said("Hi"), Objected], "tell Rejected"),
            (&[Said("Hi"), Objected, Obeyed, Said("Ho")], "check Ho"),
            (&[Said("Hi"), Objected, Obeyed, Said("Ho"), Objected], "stop Rejected"),
            (&[Said("Hi"), Proposed(&["write"]), Finished(1)], "check Hi"),
            (&[Said("Hi"), Proposed(&["write"]), Denied(1)], "stop Rejected"),
        ],
    );
}

#[test]
fn a_message_is_screened_before_anything_else() {
    check(
        |rules| rules.places = vec![Place::CheckPrompt],
        &[
            (&[], "screen Go."),
            (&[Cancelled], "stop Cancelled"),
            (&[Cancelled, Obeyed, Prompted], "stop Cancelled"),
            (&[Screened], "ask 1"),
            (&[Barred], "stop Halted"),
            (&[Barred, Obeyed], "wait Halted"),
            (&[Prompted, Barred, Screened], "ask 1"),
            (&[Screened, Called(&["write"]), Held(1), Steered], "screen And."),
            (&[Screened, Steered, Barred, Obeyed], "stop Halted"),
            (&[Screened, FollowedUp, Barred], "ask 1"),
            (&[Screened, FollowedUp, Barred, Said("Hi"), Obeyed], "stop Halted"),
        ],
    );
}

#[test]
fn a_hooks_halt_closes_the_calls_and_beats_an_answer() {
    check(
        |_| {},
        &[
            (&[Called(&["write"]), Allowed(1), Halted], "settle 1 Skipped"),
            (&[Called(&["write"]), Halted, Obeyed], "stop Halted"),
            (&[Said("Hi"), FollowedUp, Halted], "stop Halted"),
            (&[Halted, Obeyed, FollowedUp], "deliver 0"),
        ],
    );
}

#[test]
fn an_approval_has_every_waiting_call_reviewed_again() {
    const CALLS: Fact = Called(&["write", "write"]);
    check(
        |_| {},
        &[
            (&[CALLS, Allowed(1), Held(2), Approved(2)], "review 1"),
            (&[CALLS, Allowed(1), Held(2), Approved(2), Allowed(1)], "review 2"),
            (&[CALLS, Allowed(1), Held(2), Approved(2), Allowed(1), Allowed(2)], "execute [1]"),
        ],
    );
}

#[test]
fn the_hooks_are_asked_ahead_only_when_a_limit_hangs_on_their_tools() {
    check(
        |rules| {
            (rules.places, rules.budget) = (vec![Place::PrepareStep], Budget::new().with_tokens(25))
        },
        &[
            (&[], "measure"),
            (&[Offered(&[])], "ask 1"),
            (&[Offered(&["read", "write"])], "stop TokenBudget"),
        ],
    );
    check(
        |rules| {
            (rules.places, rules.budget) =
                (vec![Place::PrepareStep], Budget::new().with_tokens(9000))
        },
        &[(&[], "ask 1")],
    );
}

#[test]
fn a_turns_budget_begins_again_with_each_turn() {
    check(
        |rules| rules.turn_budget = Budget::new().with_calls(1).with_time(Duration::from_secs(100)),
        &[
            (&[Read(10)], "tell LastStep(CallBudget)"),
            (&[Read(10), Prompted], "ask 1"),
            (&[At(100)], "stop TimeBudget"),
            (&[At(100), Obeyed, FollowedUp], "deliver 0"),
            (&[At(100), Obeyed, Prompted, At(199)], "ask 1"),
            (&[At(100), Obeyed, Prompted, At(200)], "stop TimeBudget"),
        ],
    );
}

#[test]
fn the_hooks_see_each_step_once_if_the_turn_would_go_on() {
    check(
        |rules| (rules.places, rules.max_steps) = (vec![Place::AfterStep], 3),
        &[
            (&[], "ask 1"),
            (&[Read(10)], "after the step"),
            (&[Read(10), StepSeen], "ask 2"),
            (&[Read(10), StepSeen, Said("Hi")], "stop Answered with Hi"),
        ],
    );
}

#[test]
fn the_hooks_prepare_a_step_before_its_compaction() {
    let mut scene = Scene::after(|_| {}, &[Read(8100)]);
    assert!(matches!(scene.first_task(), crate::machine::Task::Prepare(_)));
    assert_eq!(describe(&scene.next()), "compact");
}
