//! All that a loop is made of.

use std::sync::Arc;

use crate::{
    compactor::Compactor,
    hooks::{Check, Hooks},
    machine::Rules,
    message::ToolCall,
    model::{AnyModel, Settings},
    run::Run,
};

type StopCondition = dyn Fn(&Run) -> bool + Send + Sync;
type FirstLook = dyn Fn(&Run) -> Vec<ToolCall> + Send + Sync;

/// The builder's methods of the same names say what each field means.
#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) model: AnyModel,
    pub(crate) name: String,
    pub(crate) instructions: String,
    pub(crate) settings: Settings,
    pub(crate) rules: Rules,
    pub(crate) hooks: Vec<Arc<dyn Hooks>>,
    pub(crate) checks: Vec<Arc<dyn Check>>,
    pub(crate) first_looks: Vec<Arc<FirstLook>>,
    pub(crate) stop_conditions: Vec<Arc<StopCondition>>,
    pub(crate) compactor: Option<Arc<dyn Compactor>>,
    pub(crate) trace_content: bool,
}
