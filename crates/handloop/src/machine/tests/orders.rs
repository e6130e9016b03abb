//! The decisions that a task carries.

use std::time::Duration;

use super::scene::{Fact, Fact::*, Scene};
use crate::{
    machine::{Budget, Changes, Order, Permission, Report, Rules, Task},
    message::{Message, Role, Status, ToolCall},
    model::{ModelErrorKind, Settings, ToolChoice, Usage},
    record::Record,
};

const TWO_READS: [Fact; 3] = [Called(&["read", "read"]), Allowed(1), Allowed(2)];

fn orders(set_rules: fn(&mut Rules), facts: &[Fact]) -> Vec<Order> {
    let Task::Execute(orders) = Scene::after(set_rules, facts).next() else { panic!("no orders") };
    orders
}

#[test]
fn calls_share_the_steps_output() {
    let orders = orders(|rules| rules.output.step = Some(3000), &TWO_READS);
    assert_eq!([orders[0].output_bytes, orders[1].output_bytes], [1500, 1500]);
}

#[test]
fn a_tool_leaves_time_for_the_answer() {
    let facts = [&[At(10)], &TWO_READS[..]].concat();
    let mut orders =
        orders(|rules| rules.budget = Budget::new().with_time(Duration::from_secs(60)), &facts);
    // The second begins after a slow write to the journal.
    for (order, (begins, lasts)) in orders.iter_mut().zip([(10, 30), (12, 28)]) {
        order.begin(begins * 1_000_000);
        assert_eq!(order.timeout, Some(Duration::from_secs(lasts)));
    }
}

#[test]
fn a_sub_agent_gets_its_share_of_what_is_left_and_one_level_less() {
    let orders = orders(|rules| rules.budget = Budget::new().with_calls(8), &TWO_READS);
    let within = |allowance| Scene::new(|_| {}).machine.rules_within(&Rules::default(), allowance);
    let rules = within(orders[0].allowance).unwrap();
    assert_eq!((rules.budget, rules.max_depth), (Budget::new().with_calls(3), 2));

    let orders = self::orders(|rules| rules.max_depth = 0, &TWO_READS);
    assert!(within(orders[0].allowance).is_none());
}

#[test]
fn deny_beats_ask_and_ask_beats_allow() {
    use Permission::{Allow, Deny};
    let ask = || Permission::Ask(String::new());
    for (answers, expected) in [
        (vec![], "allowed"),
        (vec![Allow, Allow], "allowed"),
        (vec![ask(), Allow], "held"),
        (vec![ask(), Deny("no".into())], "denied"),
        (vec![Deny("no".into()), ask()], "denied"),
    ] {
        let Task::Review(mut review) = Scene::after(|_| {}, &[Called(&["write"])]).next() else {
            panic!("no review");
        };
        for answer in &answers {
            review.hear(answer.clone());
        }
        let decided = match review.into_record(0) {
            Record::Allowed { .. } => "allowed",
            Record::Held { .. } => "held",
            Record::Finished { result, .. } if result.status() == Status::Denied => "denied",
            other => panic!("{other:?}"),
        };
        assert_eq!(decided, expected, "{answers:?}");
    }
}

#[test]
fn no_hook_lifts_the_last_steps_ban_or_the_token_limit() {
    let limit = |rules: &mut Rules| rules.budget = Budget::new().with_tokens(1000);
    let mut scene = Scene::after(limit, &[Read(300), Obeyed]);
    let settings = Some(Settings::new().with_max_output_tokens(9000));
    scene.prepare(Changes { settings, tool_choice: ToolChoice::Required, ..Changes::default() });
    let Task::Ask(question) = scene.next() else { panic!("no question") };
    let request = question.request(&scene.machine, &scene.rules);

    assert_eq!(*request.tool_choice(), ToolChoice::None);
    let room = 1000 - 300 - scene.machine.context_tokens();
    assert_eq!(request.settings().max_output_tokens, Some(room));
}

#[test]
fn a_compaction_is_used_only_if_it_saves_a_tenth_and_is_paid_for_anyway() {
    let paid = Usage::new(5, 5);
    for (kept_bytes, usage, is_used, is_recorded) in [
        (2000, Usage::default(), true, true),
        (2900, Usage::default(), false, false),
        (2900, paid, false, true),
    ] {
        let mut scene = Scene::new(|_| {});
        scene.record(&Record::Prompted { label: None, message: Message::user("x".repeat(3000)) });
        scene.add(NoResponse(ModelErrorKind::ContextOverflow));
        let Task::Compact(plan) = scene.next() else { panic!("no plan") };
        let tool_tokens = scene.rules.offered.estimated_tokens();
        assert_eq!(plan.target, (scene.machine.context_tokens() + tool_tokens) / 2 - tool_tokens);

        let offered = vec![Message::user("x".repeat(kept_bytes))];
        let weighed = scene.machine.weigh(plan, Some(Ok(offered)), usage, &scene.rules);
        assert_eq!(matches!(weighed.report, Report::Shrunk), is_used);
        assert_eq!(weighed.record.is_some(), is_recorded);
    }
}

#[test]
fn a_compaction_that_cannot_be_sent_is_a_failure() {
    let unanswered = Message::new(Role::Assistant, [ToolCall::new("read", "{}")]);
    for offered in [vec![], vec![Message::user("Go."), unanswered]] {
        let mut scene = Scene::new(|_| {});
        scene.record(&Record::Prompted { label: None, message: Message::user("x".repeat(3000)) });
        scene.add(NoResponse(ModelErrorKind::ContextOverflow));
        let Task::Compact(plan) = scene.next() else { panic!("no plan") };

        let weighed = scene.machine.weigh(plan, Some(Ok(offered)), Usage::default(), &scene.rules);
        assert!(matches!(weighed.report, Report::Failed(_)) && weighed.record.is_none());
    }
}
