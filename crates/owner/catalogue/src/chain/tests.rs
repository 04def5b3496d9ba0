//! Entries that only a modified client would write.

use priviot_error::Result;
use priviot_frame::{Schema, Suite};
use priviot_home::store_token;
use priviot_job::Identity;

use super::{Catalogue, Change, Draft, Member, NewSenders, Role, apply::Occasion};

fn append(
    catalogue: &mut Catalogue,
    author: &Identity,
    build: impl FnOnce(&mut Draft<'_>),
) -> Result<()> {
    let mut draft = Draft::new(catalogue, author, None);
    build(&mut draft);
    let entry = draft.seal()?;
    catalogue.accept_all(&[entry], author)
}

#[test]
fn a_founders_endorsement_does_not_hold_in_a_strangers_first_entry() {
    let stranger = Identity::generate();
    let victim = Identity::generate();
    let forged = append(&mut Catalogue::generate(), &stranger, |draft| {
        draft.add_recovery_key(&stranger);
        draft.add_recovery_key(&victim);
    });
    assert!(forged.unwrap_err().cause.contains("entry 0 does not fit"));
}

#[test]
fn an_enroller_cannot_repeat_a_devices_name_or_id() {
    let admin = Identity::generate();
    let enroller = Identity::generate();
    let mut catalogue = Catalogue::generate();
    let enrol = |draft: &mut Draft<'_>, name: &str| {
        let (stream, key) = draft.stream("beds").unwrap();
        draft
            .add_senders(
                stream,
                &key,
                NewSenders {
                    devices: &[name.into()],
                    import: None,
                    suite: Suite::default(),
                    epoch_length: 8,
                    by_gateway: false,
                },
            )
            .unwrap();
    };
    let keys = enroller.public().clone();
    let token = store_token(&enroller).hash();
    let member =
        Member { name: "installer".into(), role: Role::Enroller, keys, token, removed: false };
    append(&mut catalogue, &admin, |draft| draft.add_recovery_key(&admin)).unwrap();
    append(&mut catalogue, &admin, |draft| draft.add_member(member).unwrap()).unwrap();
    append(&mut catalogue, &admin, |draft| enrol(draft, "north")).unwrap();

    append(&mut catalogue.clone(), &enroller, |draft| enrol(draft, "south")).unwrap();
    let same_name = append(&mut catalogue.clone(), &enroller, |draft| enrol(draft, "north"));
    let same_id = append(&mut catalogue.clone(), &enroller, |draft| {
        enrol(draft, "south");
        if let Some(Change::SendersAdded { senders, .. }) = draft.changes.last_mut() {
            senders[0].id = catalogue.streams[0].senders[0].id;
        }
    });
    assert!(
        [same_name, same_id]
            .into_iter()
            .all(|refused| refused.unwrap_err().cause.contains("a second device"))
    );
}

#[test]
fn an_unsound_schema_is_neither_written_nor_applied() {
    let admin = Identity::generate();
    let mut catalogue = Catalogue::generate();
    append(&mut catalogue, &admin, |draft| draft.add_recovery_key(&admin)).unwrap();
    append(&mut catalogue, &admin, |draft| drop(draft.stream("beds"))).unwrap();
    let version = |time_field| {
        let schema = crate::parse_schema(&["at:time".into()]).unwrap();
        Change::VersionAdded { stream: 0, schema: Schema { time_field, ..schema } }
    };
    let mut draft = Draft::new(&catalogue, &admin, None);
    draft.changes.push(version(Some(3)));
    assert!(draft.seal().is_err());
    let occasion = Occasion { author: 0, time: 0, secrets: Default::default() };
    assert_eq!(catalogue.apply(version(Some(3)), &occasion), None);
    assert_eq!(catalogue.apply(version(Some(0)), &occasion), Some(()));
}
