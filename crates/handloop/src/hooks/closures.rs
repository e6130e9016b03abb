//! A closure as each one of the hooks.

use async_trait::async_trait;

use super::{
    Hooks,
    calls::{AfterTool, BeforeTool},
    step::Step,
};
use crate::machine::Permission;

pub(crate) struct PrepareStepFn<F>(pub(crate) F);
pub(crate) struct BeforeToolFn<F>(pub(crate) F);
pub(crate) struct AfterToolFn<F>(pub(crate) F);

#[async_trait]
impl<F: Fn(&mut Step<'_>) + Send + Sync + 'static> Hooks for PrepareStepFn<F> {
    async fn prepare_step(&self, step: &mut Step<'_>) {
        self.0(step);
    }
}

#[async_trait]
impl<F: Fn(&mut BeforeTool<'_>) -> Permission + Send + Sync + 'static> Hooks for BeforeToolFn<F> {
    async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Permission {
        self.0(call)
    }
}

#[async_trait]
impl<F: Fn(&mut AfterTool<'_>) + Send + Sync + 'static> Hooks for AfterToolFn<F> {
    async fn after_tool(&self, call: &mut AfterTool<'_>) {
        self.0(call);
    }
}
