/// A network's sizes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) context: usize,
    pub(super) width: usize,
    pub(super) heads: usize,
    pub(super) kv_heads: usize,
    pub(super) epsilon: f32,
    pub(super) rope_base: f32,
    pub(super) attention_scale: f32,
}

impl Shape {
    pub(super) fn head_width(&self) -> usize {
        self.width / self.heads
    }
}
