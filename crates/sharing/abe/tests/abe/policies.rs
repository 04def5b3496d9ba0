use fastrand::Rng;
use priviot_abe::{Attributes, Policy};
use priviot_error::Code;

use crate::*;

const NAMES: [&str; 4] = ["a", "b", "site:north", "\"or\""];

/// A random policy, and its truth as judged here, with no help from the crate.
fn random_policy(random: &mut Rng, depth: u32, has: &[bool], level: Option<i64>) -> (String, bool) {
    if depth > 0 && random.u8(..4) > 0 {
        let (texts, truths): (Vec<_>, Vec<_>) =
            (0..random.usize(2..=4)).map(|_| random_policy(random, depth - 1, has, level)).unzip();
        let true_parts = truths.iter().filter(|truth| **truth).count();
        let count = random.usize(1..=texts.len());
        let text = match count {
            1 if random.bool() => format!("({})", texts.join(" or ")),
            _ if count == texts.len() && random.bool() => format!("({})", texts.join(" AND ")),
            _ => format!("{count} of ({})", texts.join(",")),
        };
        return (text, true_parts >= count);
    }
    if random.u8(..4) > 0 {
        let index = random.usize(..NAMES.len());
        return (NAMES[index].into(), has[index]);
    }
    let bound = random.i64(-3..=3);
    let which = random.usize(..6);
    let truth = level.is_some_and(|n| {
        [n < bound, n <= bound, n == bound, n != bound, n >= bound, n > bound][which]
    });
    (format!("level {} {bound}", ["<", "<=", "=", "!=", ">=", ">"][which]), truth)
}

#[test]
fn decryption_succeeds_exactly_when_a_plain_evaluation_says_so() {
    let (mut authority, _folder) = authority();
    let mut random = Rng::with_seed(12);
    let mut outcomes = [0; 2];
    for case in 0..160 {
        if case == 80 {
            // From here on, each formula has the revocations' gate too.
            authority.revoke("key 5").unwrap();
        }
        let has = NAMES.map(|_| random.bool());
        let level = (random.u8(..5) > 0).then(|| random.i64(-4..=4));
        let (text, expected) = random_policy(&mut random, 2, &has, level);
        let own = NAMES.iter().zip(has).filter(|(_, has)| *has).map(|(name, _)| name.to_string());
        let own: Vec<_> =
            own.chain(level.map(|level| format!("level={level}"))).chain(["x".into()]).collect();
        let own = own.join(", ");
        assert_eq!(text.parse::<Policy>().unwrap().admits(&own.parse().unwrap(), None), expected);

        let mut sides = [policy(&text), attributes(&own)];
        sides.rotate_left(case % 2);
        let key = reader(&mut authority, &format!("key {case}"), sides[0].clone());
        let sealed = encrypt(authority.bulletin(), &sides[1], b"21.5");
        for opened in [decrypt(&key, &sealed), decrypt_outsourced(&key, &sealed)] {
            let wanted = if expected { Ok(b"21.5".to_vec()) } else { Err(Code::Denied) };
            assert_eq!(opened.map_err(|error| error.code), wanted, "{text} with {own}");
        }
        outcomes[usize::from(expected)] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 50), "{outcomes:?}");
}

#[test]
fn and_binds_tighter_than_or_and_names_stay_text() {
    let admits = |policy: &str, own: &str| {
        policy.parse::<Policy>().unwrap().admits(&own.parse().unwrap(), Some("a\" or \"b"))
    };
    assert!(admits("a or b and c", "a") && !admits("(a or b) and c", "a"));
    assert!(admits("\"head grower\" and größe>=3\r\n", "größe = 3,\"head grower\""));
    assert!(admits("n > 9223372036854775806", "n=9223372036854775807"));
    assert!(!admits("level", "level=1") && !admits("level = 1", "level"));
    assert!(admits(&Policy::only("a\" or \"b").unwrap().to_string(), "x"));
    assert!(!admits(&Policy::only("nobody or x").unwrap().to_string(), "x"));
}

#[test]
fn errors_point_at_the_place() {
    for (text, expected) in [
        ("", "character 1, a name is missing: `▶`"),
        ("a and (b or", "character 12, a name is missing: `a and (b or▶`"),
        ("a and (b or c", "character 7, this parenthesis is never closed: `a and ▶(b or c`"),
        ("ä b", "character 3, `and` or `or` is missing: `ä ▶b`"),
        ("a)", "character 2, this parenthesis closes nothing"),
        ("a && b", "character 3, this character has no meaning"),
        ("x or 3 of (a, b)", "character 6, the count must lie between 1 and 2"),
        ("0 of (a)", "character 1, the count"),
        ("2 of a, b", "character 6, an opening parenthesis is missing"),
        ("site = north", "character 8, a whole number is missing"),
        ("level > 2.5", "character 9, a whole number is missing"),
        ("a and not b", "character 7, a policy cannot say `not`"),
        ("a or \"b", "character 6, this quote is never closed"),
        ("\"\"", "a name has 1 to 255 bytes"),
        (&"(".repeat(5000), "character 33, parentheses nest deeper than 32: `...((("),
    ] {
        assert_refused(text.parse::<Policy>(), Code::Usage, expected);
    }
    for (text, expected) in [
        ("a b", "character 3, a comma is missing"),
        ("a,,b", "character 3, a name is missing"),
        ("n=1, n=2", "character 6, this gets a second value"),
        ("@alice", "character 1, a name is missing"),
    ] {
        assert_refused(text.parse::<Attributes>(), Code::Usage, expected);
    }
    assert_refused(vec!["a"; 5000].join(" or ").parse::<Policy>(), Code::Limit, "4096");
}

#[test]
fn no_text_panics_a_parser() {
    let pieces =
        ["a", "é", " ", "(", ")", ",", "\"", "@", "2", "of", "or", "<", "=", "\u{feff}", "-"];
    let mut random = Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..9)).map(|_| random.choice(pieces).unwrap()).collect();
        accepted += usize::from(text.parse::<Policy>().is_ok());
        accepted += usize::from(text.parse::<Attributes>().is_ok());
    }
    assert!(accepted > 1000);
}

#[test]
fn payloads_around_the_size_of_a_chunk_come_back_whole_or_not_at_all() {
    let (mut authority, _folder) = authority();
    let key = reader(&mut authority, "ann", attributes("a"));
    for size in [0, 1, 65_535, 65_536, 65_537, 3 * 65_536] {
        let payload: Vec<_> = (0..size).map(|index| (index % 251) as u8).collect();
        let sealed = encrypt(authority.bulletin(), &policy("a"), &payload);
        assert_eq!(decrypt(&key, &sealed).unwrap(), payload);
        let without_last_chunk = &sealed[..sealed.len() - size % 65_536 - 16];
        assert_refused(decrypt(&key, without_last_chunk), Code::Tampered, "cut short");
        assert_refused(decrypt(&key, &[&sealed[..], &[0]].concat()), Code::Tampered, "altered");
    }
}
