//! Attribute-based encryption, the agent's messages, and the files of pooled studies.

use std::{fs, io::sink, path::Path};

use priviot_abe::{
    Access, Appender, Archive, Attributes, Authority, Bulletin, Capsule, Document, Key, Policy,
    Proof, Role, Signer, TransformKey, envelope,
};
use priviot_job::Digest;
use priviot_pool::{AnalystKey, COUNTERS, Study, Sum, Tally};

use crate::{Parser, agent, folder, parser, text_parser, write};

const POLICIES: [&str; 3] =
    ["a and level >= 3", "2 of (a, \"b c\", site:north or level < -5)", "a or (b and level = 7)"];
const ATTRIBUTES: &str = "a, \"b c\", level = 4, site:north";

pub fn parsers() -> Vec<Parser> {
    let mut authority = Authority::create(folder("authority"), None).unwrap();
    let attributes: Attributes = ATTRIBUTES.parse().unwrap();
    let held = Some(Access::Attributes(attributes.clone()));
    let reader = &*Box::leak(Box::new(authority.issue("reader", Role::Reader, held).unwrap()));
    let mut parsers = agent::parsers(&mut authority);
    let device = authority.key(authority.record("device").unwrap());
    let bulletin = &*Box::leak(Box::new(authority.bulletin().clone()));

    let access = Access::Policy("a or b".parse().unwrap());
    let mut sealed = Vec::new();
    envelope::seal(bulletin, &access, envelope::FILE, &b"readings"[..], &mut sealed).unwrap();
    let capsule = &*Box::leak(Box::new(Capsule::seal(bulletin, &access).unwrap().0));
    let share = folder("shares").join("share");
    let (mut appender, _) = Appender::open(&share, &authority, access).unwrap();
    appender.push(b"rows").and_then(|()| appender.finish(1, b"ledger")).unwrap();
    let signer = Signer::new(&device, bulletin.signing_kit(device.holder.serial).unwrap()).unwrap();
    let proof = Proof { digest: Digest::default(), signature: signer.sign(Digest::default()) };

    parsers.extend([
        text_parser("policies", POLICIES, move |input| {
            let policy: Policy = input.parse().ok()?;
            assert_eq!(policy.to_string().parse::<Policy>().unwrap().digest(), policy.digest());
            policy.admits(&attributes, Some("reader")).then_some(())
        }),
        text_parser("policies", [ATTRIBUTES], |input| {
            let policy: Policy = POLICIES[0].parse().unwrap();
            policy.admits(&input.parse().ok()?, None).then_some(())
        }),
        parser("files", [sealed], |input| {
            let unlock = |capsule: &Capsule| capsule.open(reader);
            envelope::open(unlock, envelope::FILE, input, sink()).ok().map(drop)
        }),
        parser("files", [fs::read(share).unwrap()], |input| {
            Archive::open(write("input", input), reader).ok()?.read(|_| Ok(())).ok()
        }),
        parser("documents", [reader.to_json()], |input| {
            capsule.open(&Key::read(file(input)).ok()?).ok().map(drop)
        }),
        parser("documents", [reader.transform_key().unwrap().to_json()], |input| {
            TransformKey::read(file(input)).ok()?.transform(capsule).ok().map(drop)
        }),
        parser("documents", [bulletin.to_json()], |input| {
            Bulletin::read(file(input)).ok().map(drop)
        }),
        text_parser("documents", [proof.to_string()], |input| {
            bulletin.verify(&input.parse().ok()?).ok()
        }),
    ]);
    parsers.extend(pooling());
    parsers
}

fn file(content: &[u8]) -> &Path {
    write("input", content)
}

fn pooling() -> [Parser; 3] {
    let fields = vec!["x".to_owned()];
    let key = AnalystKey::generate(fields.clone(), 2).unwrap();
    let study = key.study().unwrap();
    let mut tally = Tally::new(&fields);
    tally.add(&[1.5]).unwrap();
    let moments = tally.finish([0; COUNTERS]).unwrap();
    let [first, second] = [1, 2].map(|owner| study.seal(&moments, Digest([owner; 32])).unwrap());
    [
        parser("pooling", [key.to_json()], |input| AnalystKey::from_json(input).ok().map(drop)),
        parser("pooling", [study.to_json()], move |input| {
            Study::from_json(input).ok()?.seal(&moments, Digest::default()).ok().map(drop)
        }),
        parser("pooling", [first.to_bytes()], move |input| {
            key.open(&Sum::from_bytes(input).ok()?.plus(&second).ok()?).ok().map(drop)
        }),
    ]
}
