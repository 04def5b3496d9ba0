use priviot_abe::{Proof, Signer};
use priviot_job::Digest;

use crate::{hostile::*, *};

fn sign(bulletin: &Bulletin, key: &Key, certificate_of: &Key) -> Proof {
    let kit = bulletin.signing_kit(certificate_of.holder.serial).unwrap();
    let digest = Digest([7; 32]);
    Proof { digest, signature: Signer::new(key, kit).unwrap().sign(digest) }
}

fn devices(authority: &mut Authority) -> [Key; 2] {
    ["pump", "valve"].map(|name| authority.issue(name, Role::Device, None).unwrap())
}

#[test]
fn a_signature_is_anonymous_until_the_authority_opens_it() {
    let (mut authority, _folder) = authority();
    for key in devices(&mut authority) {
        let [one, two] = [0, 1].map(|_| sign(authority.bulletin(), &key, &key));
        authority.bulletin().verify(&one).unwrap();
        let reread = one.to_string().parse().unwrap();
        assert_eq!(authority.identify(&reread).unwrap().name, key.holder.name);
        // Past the digest and the generation, two signatures of one device share nothing.
        let one = one.to_string();
        let two = two.to_string();
        assert!(
            one.as_bytes()[72..].windows(16).all(|run| !two.contains(str::from_utf8(run).unwrap()))
        );
    }
}

#[test]
fn forged_and_altered_signatures_are_refused() {
    let ((mut authority, _folder), (mut stranger, _other)) = (authority(), authority());
    let [pump, valve] = devices(&mut authority);
    let [alien, _] = devices(&mut stranger);
    let bulletin = authority.bulletin();
    let honest = sign(authority.bulletin(), &pump, &pump);
    let mut forged = vec![
        sign(stranger.bulletin(), &alien, &alien),
        sign(bulletin, &pump, &valve),
        Proof { digest: Digest([8; 32]), ..honest.clone() },
    ];
    forged.extend((0..6).map(|scalar| {
        edited(&honest, |json| {
            let byte = &mut json["signature"]["scalars"][scalar][31];
            *byte = (byte.as_u64().unwrap() ^ 1).into();
        })
    }));
    forged.extend(invalid_points(is_on_first_curve).map(|point| {
        edited(&honest, |json| overwrite(&mut json["signature"]["encrypted"]["g1"], &point))
    }));
    // All zeros make each commitment the identity.
    forged.push(edited(&honest, |json| {
        json["signature"]["scalars"] = serde_json::to_value([[0_u8; 32]; 6]).unwrap();
    }));
    for proof in forged {
        assert_refused(bulletin.verify(&proof), Code::Denied, "not valid");
        assert_refused(authority.identify(&proof), Code::Tampered, "no device");
    }
}

#[test]
fn a_revoked_device_is_refused_and_can_still_be_named() {
    let (mut authority, _folder) = authority();
    let [pump, valve] = devices(&mut authority);
    let before = sign(authority.bulletin(), &pump, &pump);
    authority.revoke("pump").unwrap();
    let bulletin = authority.bulletin();
    assert_refused(bulletin.signing_kit(pump.holder.serial), Code::Denied, "current device");
    assert_refused(bulletin.verify(&before), Code::Denied, "before the last revocation");
    let relabelled = edited(&before, |json| json["signature"]["generation"] = 1.into());
    assert_refused(bulletin.verify(&relabelled), Code::Denied, "not valid");
    assert_refused(bulletin.verify(&sign(bulletin, &pump, &valve)), Code::Denied, "not valid");
    bulletin.verify(&sign(bulletin, &valve, &valve)).unwrap();
    assert_eq!(authority.identify(&before).unwrap().name, "pump");
}

#[test]
fn a_restored_authority_does_not_come_to_the_same_group_key_again() {
    let (mut authority, folder) = authority();
    let [_, valve] = devices(&mut authority);
    let file = folder.path().join("authority.json");
    let backup = std::fs::read(&file).unwrap();
    authority.revoke("pump").unwrap();
    let proof = sign(authority.bulletin(), &valve, &valve);
    drop(authority);
    std::fs::write(&file, backup).unwrap();
    let mut restored = priviot_abe::Authority::open(folder.path(), || Ok(None)).unwrap();
    restored.revoke("valve").unwrap();
    assert_refused(restored.bulletin().verify(&proof), Code::Denied, "not valid");
}
