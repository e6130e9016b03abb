//! The tasks that the host's own code performs: its looks, compactor, hooks and checks.

use std::time::Duration;

use tokio::time::timeout;

use super::state::Driver;
use crate::{
    compactor::Compaction,
    hooks::{AfterTool, Answer, BeforeTool, Prompt},
    machine::{Halt, Judgement, Plan, Report, Review, Supplied, screened},
    message::Message,
    model::Usage,
    tool::ToolOutput,
};

impl Driver<'_> {
    pub(super) async fn screen(&mut self, message: Message, patience: Option<Duration>) {
        let mut prompt = Prompt { message: message.clone(), run: self.run };
        let checking = async {
            for check in &self.config.prompt_checks {
                check.check(&mut prompt).await?;
            }
            Ok(prompt.message)
        };
        let checking = timeout(patience.unwrap_or(Duration::MAX), checking);
        let Some(judged) = self.clock.unless_halted(checking).await else { return };
        let judged = judged.unwrap_or_else(|_| {
            Err(Halt::error("a prompt check outlasted the turn's time budget"))
        });
        match screened(&message, judged, self.clock.now_us()) {
            Ok(record) => self.run.record_screening(&message, record),
            Err(failure) => self.run.machine.hear(failure.into()),
        }
    }

    pub(super) fn look(&mut self, index: usize) {
        let calls = self.config.first_looks[index](self.run);
        let record = self.run.machine.propose(calls, &self.config.rules, &self.model);
        self.run.record(record);
    }

    pub(super) async fn compact(&mut self, plan: Plan) {
        let Some(compactor) = &self.config.compactor else {
            return self.run.machine.hear(Report::NotShrunk);
        };
        let machine = &self.run.machine;
        let mut job = Compaction {
            messages: machine.history(),
            request: machine.request(),
            model: &self.config.model,
            target: plan.target,
            is_forced: plan.is_forced(),
            usage: Usage::default(),
        };
        let offered = self.clock.unless_halted(compactor.compact(&mut job)).await;
        if let Some(Err(error)) = &offered {
            tracing::warn!(kind = ?error.kind(), "the history could not be compacted");
        }
        let weighed = machine.weigh(plan, offered, job.usage, &self.config.rules);
        if let Some(record) = weighed.record {
            self.run.record(record);
        }
        self.run.machine.hear(weighed.report);
    }

    pub(super) async fn review(&mut self, mut review: Review) {
        if !self.config.hooks.is_empty() {
            let call = review.call.clone();
            let mut view = BeforeTool::new(self.run, &call, review.effect, review.is_approved);
            for hooks in &self.config.hooks {
                let asking = hooks.before_tool(&mut view);
                let Some(permission) = self.clock.unless_halted(asking).await else { return };
                review.hear(permission);
                if review.is_settled() {
                    break;
                }
            }
        }
        self.conclude(review.into_record());
    }

    pub(super) async fn revise(&mut self, supplied: Supplied) {
        let Supplied { call, result, .. } = &supplied;
        let mut output = ToolOutput::text(result.text());
        output.media = result.media().to_vec();
        let (values, status) = (&self.run.values, result.status());
        let mut view = AfterTool { call, values, status, output, halt: None };
        for hooks in &self.config.hooks {
            if self.clock.unless_halted(hooks.after_tool(&mut view)).await.is_none() {
                return;
            }
        }
        let AfterTool { status, output, halt, .. } = view;
        // After an error the result still waits, so running again asks again.
        match halt.map(|halt| halt.into_record(self.clock.now_us())).transpose() {
            Ok(Some(halted)) => self.run.record(halted),
            Ok(None) => {}
            Err(failure) => return self.run.machine.hear(failure.into()),
        }
        self.run.record_revision(supplied.revised(status, output));
    }

    pub(super) async fn check(&mut self, mut judgement: Judgement) {
        let rules = &self.config.rules;
        for check in &self.config.checks {
            let answer = Answer { text: judgement.text(), run: self.run, tools: &rules.tools };
            let Some(verdict) = self.clock.unless_halted(check.check(&answer)).await else {
                return;
            };
            judgement.hear(verdict);
            if judgement.is_settled() {
                break;
            }
        }
        self.conclude(self.run.machine.judge(judgement, rules, &self.model, self.clock.now_us()));
        if self.config.hold_back_answers
            && let Some(answer) = self.run.machine.passed_answer()
        {
            self.run.feed.release(answer);
        }
    }
}
