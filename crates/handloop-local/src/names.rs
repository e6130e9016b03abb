//! What the hub's checkpoints and GGUF call the parts of a Llama.

pub(crate) const EMBEDDING: &str = "token_embd.weight";
pub(crate) const NORM: &str = "output_norm.weight";
pub(crate) const OUTPUT: &str = "output.weight";

const WHOLE: [(&str, &str); 3] = [
    ("model.embed_tokens.weight", EMBEDDING),
    ("model.norm.weight", NORM),
    ("lm_head.weight", OUTPUT),
];

const IN_A_LAYER: [(&str, &str); 9] = [
    ("input_layernorm.weight", "attn_norm.weight"),
    ("self_attn.q_proj.weight", "attn_q.weight"),
    ("self_attn.k_proj.weight", "attn_k.weight"),
    ("self_attn.v_proj.weight", "attn_v.weight"),
    ("self_attn.o_proj.weight", "attn_output.weight"),
    ("post_attention_layernorm.weight", "ffn_norm.weight"),
    ("mlp.gate_proj.weight", "ffn_gate.weight"),
    ("mlp.up_proj.weight", "ffn_up.weight"),
    ("mlp.down_proj.weight", "ffn_down.weight"),
];

pub(crate) fn in_gguf(name: &str) -> Option<String> {
    let find = |table: &[(&str, &'static str)], name: &str| {
        table.iter().find(|(published, _)| *published == name).map(|(_, in_gguf)| *in_gguf)
    };
    match name.strip_prefix("model.layers.").and_then(|rest| rest.split_once('.')) {
        Some((layer, part)) => Some(format!("blk.{layer}.{}", find(&IN_A_LAYER, part)?)),
        None => find(&WHOLE, name).map(Into::into),
    }
}

pub(crate) fn is_known(gguf_name: &str) -> bool {
    let part = gguf_name.strip_prefix("blk.").and_then(|rest| rest.split_once('.'));
    WHOLE
        .iter()
        .chain(&IN_A_LAYER)
        .any(|(_, known)| *known == part.map_or(gguf_name, |(_, part)| part))
}
