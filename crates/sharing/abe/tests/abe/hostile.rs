use blstrs::{G1Affine, G1Projective, G2Affine};
use priviot_abe::Capsule;
use serde_json::Value;

use crate::*;

/// The key's points in the first group, in hexadecimal.
fn points(key: &Key) -> Vec<String> {
    let json = serde_json::to_value(key).unwrap();
    let all = json["points"]["g1"].as_str().unwrap().as_bytes();
    all.chunks(96).map(|point| String::from_utf8(point.into()).unwrap()).collect()
}

#[test]
fn two_keys_that_each_fall_short_fail_together() {
    let (mut authority, _folder) = authority();
    let sealed = encrypt(authority.bulletin(), &policy("a and b"), b"secret");
    let [ann, bob, both] = [("ann", "a"), ("bob", "b"), ("both", "a, b")]
        .map(|(name, own)| reader(&mut authority, name, attributes(own)));
    // The points of `a` and `b` come first, so this is laid out as an honest key is.
    let pooled = |base: &Key, a: &Key, (b, place): (&Key, usize), own: usize| {
        edited(base, |json| {
            json["holder"]["access"]["attributes"] = "a, b".into();
            let rest = points(base)[own..].concat();
            json["points"]["g1"] = format!("{}{}{rest}", points(a)[0], points(b)[place]).into();
        })
    };
    assert!(decrypt(&pooled(&both, &both, (&both, 1), 2), &sealed).is_ok());
    for base in [&ann, &bob] {
        assert_refused(decrypt(base, &sealed), Code::Denied, "does not meet");
        assert_refused(
            decrypt(&pooled(base, &ann, (&bob, 0), 1), &sealed),
            Code::Tampered,
            "altered",
        );
    }

    let sealed = encrypt(authority.bulletin(), &attributes("a, d"), b"secret");
    let [left, right, whole] = [("left", "a and b"), ("right", "c and d"), ("whole", "a and d")]
        .map(|(name, own)| reader(&mut authority, name, policy(own)));
    let pooled = |base: &Key, a: &Key, d: &Key| {
        edited(base, |json| {
            json["holder"]["access"]["policy"] = "a and d".into();
            let rest = points(base)[2..].concat();
            json["points"]["g1"] = format!("{}{}{rest}", points(a)[0], points(d)[1]).into();
        })
    };
    assert!(decrypt(&pooled(&whole, &whole, &whole), &sealed).is_ok());
    for base in [&left, &right] {
        assert_refused(decrypt(&pooled(base, &left, &right), &sealed), Code::Tampered, "altered");
    }
}

#[test]
fn a_revoked_key_gains_nothing_from_a_current_one() {
    let (mut authority, _folder) = authority();
    reader(&mut authority, "first", attributes("x"));
    // Serial numbers 1 and 2 lie at one depth, so their keys have one layout.
    let [gone, stays] = [("gone", "a"), ("stays", "b")]
        .map(|(name, own)| reader(&mut authority, name, attributes(own)));
    authority.revoke("gone").unwrap();
    let sealed = encrypt(authority.bulletin(), &policy("a"), b"secret");
    let renumbered = edited(&gone, |json| json["holder"]["serial"] = 2.into());
    let borrowed = edited(&renumbered, |json| {
        let mut mixed = points(&gone);
        let last = points(&gone).len() - 1;
        mixed[2..last].clone_from_slice(&points(&stays)[2..last]);
        json["points"]["g1"] = mixed.concat().into();
    });
    for key in [renumbered, borrowed] {
        assert_refused(decrypt(&key, &sealed), Code::Tampered, "altered");
    }
}

#[test]
fn each_altered_byte_and_each_cut_is_refused() {
    let (mut authority, _folder) = authority();
    for (own, access) in [(attributes("a"), policy("a or b")), (policy("a"), attributes("a, b"))] {
        let key = reader(&mut authority, &own.to_string(), own);
        let sealed = encrypt(authority.bulletin(), &access, b"secret");
        assert!(decrypt(&key, &sealed).is_ok());
        for place in 0..sealed.len() {
            let mut altered = sealed.clone();
            // This bit also negates a point, which leaves it valid.
            altered[place] ^= 0x20;
            assert!(decrypt(&key, &altered).is_err(), "byte {place}");
            assert!(decrypt(&key, &sealed[..place]).is_err(), "cut at {place}");
        }
    }
}

#[test]
fn a_capsule_with_an_unused_point_replaced_gives_no_secret() {
    let (mut authority, _folder) = authority();
    let key = reader(&mut authority, "ann", attributes("a"));
    let (capsule, secret) = Capsule::seal(authority.bulletin(), &policy("a or b")).unwrap();
    assert!(capsule.open(&key).unwrap() == secret);
    let mauled = edited(&capsule, |json| {
        json["points"]["g1"] = json["points"]["g1"].as_str().unwrap()[..96].repeat(2).into();
    });
    assert_refused(mauled.open(&key), Code::Tampered, "altered");
    let root = key.transform_key().unwrap().transform(&mauled).unwrap();
    assert!(mauled.finish(&key, &root).unwrap() != secret);
}

/// The identity, one off the curve, one outside the subgroup, and one past the field's modulus.
pub fn invalid_points<const BYTES: usize>(is_on_curve: fn(&[u8; BYTES]) -> bool) -> [String; 4] {
    let with = |first: u8, last: u8| {
        let mut bytes = [0; BYTES];
        bytes[0] = first;
        bytes[BYTES - 1] = last;
        bytes
    };
    let find = |wanted| (1..).map(|x| with(0x80, x)).find(|x| is_on_curve(x) == wanted).unwrap();
    [with(0xc0, 0), find(false), find(true), with(0x9f, 0)].map(hex::encode)
}

pub fn is_on_first_curve(bytes: &[u8; 48]) -> bool {
    G1Projective::from_compressed_unchecked(bytes).is_some().into()
}

pub fn overwrite(text: &mut Value, start: &str) {
    *text = format!("{start}{}", &text.as_str().unwrap()[start.len()..]).into();
}

#[test]
fn invalid_curve_points_are_refused_before_a_key_touches_them() {
    let (mut authority, _folder) = authority();
    let key = reader(&mut authority, "ann", attributes("a"));
    let (capsule, _) = Capsule::seal(authority.bulletin(), &policy("a")).unwrap();
    let first = invalid_points(is_on_first_curve);
    let outsider = hex::FromHex::from_hex(&first[2]).unwrap();
    assert!(bool::from(G1Affine::from_compressed(&outsider).is_none()));
    let second =
        invalid_points(|bytes| G2Affine::from_compressed_unchecked(bytes).is_some().into());
    for (group, point) in first.iter().map(|p| ("g1", p)).chain(second.iter().map(|p| ("g2", p))) {
        let bad = edited(&capsule, |json| overwrite(&mut json["points"][group], point));
        assert_refused(bad.open(&key), Code::Tampered, "curve point");
        assert_refused(key.transform_key().unwrap().transform(&bad), Code::Tampered, "curve point");
        let bad = edited(&key, |json| overwrite(&mut json["points"][group], point));
        assert_refused(capsule.open(&bad), Code::BadInput, "curve point");
    }
}

#[test]
fn a_helper_learns_nothing_and_its_wrong_answers_are_detected() {
    let (mut authority, _folder) = authority();
    let [key, other] = ["ann", "bob"].map(|name| reader(&mut authority, name, attributes("a, b")));
    let seal = || Capsule::seal(authority.bulletin(), &policy("a and b")).unwrap();
    let (capsule, secret) = seal();
    let helper = key.transform_key().unwrap();
    let answer = helper.transform(&capsule).unwrap();
    assert!(capsule.finish(&key, &answer).unwrap() == secret);

    let as_key: Key = serde_json::from_value({
        let mut json = serde_json::to_value(&helper).unwrap();
        json.as_object_mut().unwrap().entry("secret").or_insert("00".repeat(32).into());
        json
    })
    .unwrap();
    assert_refused(capsule.open(&as_key), Code::Tampered, "altered");
    assert_refused(capsule.finish(&as_key, &answer), Code::Tampered, "answer is wrong");

    for wrong in [
        helper.transform(&seal().0).unwrap(),
        other.transform_key().unwrap().transform(&capsule).unwrap(),
        edited(&answer, |json| overwrite(json, "00112233")),
        edited(&answer, |json| *json = "00".repeat(288).into()),
    ] {
        assert_refused(capsule.finish(&key, &wrong), Code::Tampered, "answer is wrong");
    }
}
