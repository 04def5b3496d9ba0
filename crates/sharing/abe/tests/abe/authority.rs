use std::fs;

use priviot_abe::Document;

use crate::*;

#[test]
fn a_revocation_closes_new_data_only_and_only_to_that_key() {
    for (own, access) in [(attributes("a"), policy("a")), (policy("a"), attributes("a"))] {
        let (mut authority, _folder) = authority();
        let keys: Vec<_> =
            (0..5).map(|n| reader(&mut authority, &n.to_string(), own.clone())).collect();
        let old = encrypt(authority.bulletin(), &access, b"old");
        ["3", "0"].into_iter().for_each(|name| drop(authority.revoke(name).unwrap()));
        let new = encrypt(authority.bulletin(), &access, b"new");
        let replacement = reader(&mut authority, "successor", own);
        for key in keys.iter().chain([&replacement]) {
            assert_eq!(decrypt(key, &old).unwrap(), b"old");
            if [0, 3].contains(&key.holder.serial) {
                assert_refused(decrypt(key, &new), Code::Denied, "revoked");
            } else {
                assert_eq!(decrypt(key, &new).unwrap(), b"new");
            }
        }
    }
}

#[test]
fn a_name_in_a_policy_is_no_attribute() {
    let (mut authority, _folder) = authority();
    let ann = reader(&mut authority, "ann", attributes("x"));
    let bob = reader(&mut authority, "bob", attributes("ann, \"@ann\""));
    let sealed = encrypt(authority.bulletin(), &policy("@ann"), b"hers");
    assert!(decrypt(&ann, &sealed).is_ok());
    assert_eq!(authority.readers(&"@ann".parse().unwrap()), ["ann"]);
    assert_refused(decrypt(&bob, &sealed), Code::Denied, "does not meet");
    let renamed = edited(&bob, |json| json["holder"]["name"] = "ann".into());
    assert_refused(decrypt(&renamed, &sealed), Code::Tampered, "altered");
}

#[test]
fn a_locked_authority_reopens_and_mends_its_public_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    let public = Authority::public_path(folder.path());
    let open = |passphrase: Option<&str>| {
        Authority::open(path, || Ok(passphrase.map(|p| p.to_owned().into())))
    };
    let mut authority = Authority::create(path, Some("six tall bean poles")).unwrap();
    let stale = fs::read_to_string(&public).unwrap();
    reader(&mut authority, "ann", attributes("a"));
    assert_refused(authority.issue("ann", Role::Device, None), Code::AlreadyExists, "already");
    authority.revoke("ann").unwrap();
    assert_refused(authority.issue("ann", Role::Device, None), Code::AlreadyExists, "revoked key");
    drop(authority);
    assert_refused(Authority::create(path, None), Code::AlreadyExists, "already");
    assert_refused(open(None), Code::Denied, "locked");
    assert_refused(open(Some("guess")), Code::Denied, "wrong");

    fs::write(&public, format!("\u{feff}{}", stale.replace('\n', "\r\n"))).unwrap();
    assert_eq!(Bulletin::read(&public).unwrap().version(), 1);
    assert_refused(
        open(Some("six tall bean poles")).unwrap().record("ann"),
        Code::NotFound,
        "revoked",
    );
    assert_eq!(Bulletin::read(&public).unwrap().version(), 2);

    assert_refused(Key::read(&public), Code::BadInput, "of the kind");
    fs::write(&public, stale.replace("\"version\": 1", "\"version\": 9")).unwrap();
    assert_refused(Bulletin::read(&public), Code::BadInput, "signature is wrong");
    fs::write(&public, stale.replace("\"format\": 1", "\"format\": 2")).unwrap();
    assert_refused(Bulletin::read(&public), Code::NewerFormat, "format 2");
}
