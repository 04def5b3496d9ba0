//! Turns people's text into C identifiers and comments.

use std::collections::HashSet;

const IDENTIFIER_BYTES_MAX: usize = 48;
const COMMENT_CHARACTERS_MAX: usize = 60;

/// Lower-case keywords of C and C++, and macros and types that toolchains define.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch \
    char class co_await co_return co_yield compl complex concept const const_cast consteval \
    constexpr constinit continue decltype default delete do double dynamic_cast else enum errno \
    explicit export extern false float for friend goto i386 if imaginary inline int linux long \
    mips mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private \
    protected public register reinterpret_cast requires restrict return short signed sizeof \
    static static_assert static_cast stderr stdin stdout struct sun switch template this \
    thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned \
    using virtual void volatile while xor xor_eq";

/// Hands out lower-case identifiers, each once.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    /// `fallback` leads a name that would not start with a letter, or would mean something else.
    pub fn claim(&mut self, text: &str, fallback: &str) -> String {
        let mut base = words(text);
        if !base.starts_with(|c: char| c.is_ascii_lowercase()) {
            base = words(&format!("{fallback} {base}"));
        } else if base.ends_with("_t") || RESERVED.split(' ').any(|word| word == base) {
            base = format!("{base}_{fallback}");
        }
        self.unique(base)
    }

    /// `base` is an identifier already.
    pub fn unique(&mut self, base: String) -> String {
        let mut name = base.clone();
        // Counting on from the set's size keeps thousands of like names from taking squared time.
        let mut number = self.0.len();
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{base}_{number}");
        }
        name
    }
}

/// The ASCII letters and digits of `text`, with one underscore for each gap.
pub fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut joined = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    joined.truncate(IDENTIFIER_BYTES_MAX);
    joined.trim_end_matches('_').into()
}

/// Leaves out all that could end a comment, splice a line or form a trigraph.
pub fn comment(text: &str) -> String {
    let harmless = |c: char| c.is_alphanumeric() || " %°²³/.,:()+-_".contains(c);
    text.chars().take(COMMENT_CHARACTERS_MAX).map(|c| if harmless(c) { c } else { '_' }).collect()
}
