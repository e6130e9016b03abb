use std::{
    any::Any,
    sync::{Arc, Mutex},
};

use crate::support::sync::lock;

/// Space in which a model keeps work from one request to the next, one value for each type.
///
/// Each run has its own. Make one yourself only to call a [`Model`](crate::Model) without a loop.
///
/// ```
/// use std::sync::Mutex;
///
/// use handloop::{Request, Scratch};
///
/// #[derive(Default)]
/// struct Count(Mutex<u32>);
///
/// let scratch = Scratch::default();
/// let request = Request::new(&[]).with_scratch(&scratch);
/// *request.scratch::<Count>().0.lock().unwrap() += 1;
/// assert_eq!(*request.scratch::<Count>().0.lock().unwrap(), 1);
/// ```
#[derive(Debug, Default)]
pub struct Scratch {
    values: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Scratch {
    pub(super) fn get<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut values = lock(&self.values);
        if let Some(found) = values.iter().find_map(|value| value.clone().downcast().ok()) {
            return found;
        }
        let value = Arc::new(T::default());
        values.push(value.clone());
        value
    }
}
