//! Guesses the next tokens of a reply that is copying from earlier text, as it does when it quotes
//! or rewrites a file. The network checks the guesses in one batch, which takes little longer than
//! one token, and the reply is the same as without them.

/// More guesses than this make the batch slower than it is worth.
const GUESSES: usize = 3;
/// How many of the last tokens must have come before in the same order, in order of preference.
const MATCHED: [usize; 3] = [8, 4, 2];

/// What followed the last time that `tokens` ended as they do now.
pub(crate) fn guess(tokens: &[u32]) -> &[u32] {
    for length in MATCHED {
        let Some(start) = tokens.len().checked_sub(length) else { continue };
        let (ending, earlier) = (&tokens[start..], &tokens[..tokens.len() - 1]);
        if let Some(at) = earlier.windows(length).rposition(|window| window == ending) {
            let following = &tokens[at + length..];
            return &following[..following.len().min(GUESSES)];
        }
    }
    &[]
}
