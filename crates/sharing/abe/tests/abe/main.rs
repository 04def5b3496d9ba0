mod authority;
mod groups;
mod hostile;
mod policies;

use priviot_abe::{Access, Authority, Bulletin, Key, Role, envelope};
use priviot_error::{Code, Result};
use tempfile::TempDir;

fn authority() -> (Authority, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Authority::create(folder.path(), None).unwrap(), folder)
}

fn policy(text: &str) -> Access {
    Access::Policy(text.parse().unwrap())
}

fn attributes(text: &str) -> Access {
    Access::Attributes(text.parse().unwrap())
}

fn reader(authority: &mut Authority, name: &str, access: Access) -> Key {
    authority.issue(name, Role::Reader, Some(access)).unwrap()
}

fn encrypt(bulletin: &Bulletin, access: &Access, payload: &[u8]) -> Vec<u8> {
    let mut sealed = Vec::new();
    envelope::seal(bulletin, access, envelope::FILE, payload, &mut sealed).unwrap();
    sealed
}

fn decrypt(key: &Key, sealed: &[u8]) -> Result<Vec<u8>> {
    let mut payload = Vec::new();
    envelope::open(|capsule| capsule.open(key), envelope::FILE, sealed, &mut payload)?;
    Ok(payload)
}

fn decrypt_outsourced(key: &Key, sealed: &[u8]) -> Result<Vec<u8>> {
    let helper = key.transform_key()?;
    let mut payload = Vec::new();
    let unlock =
        |capsule: &_| helper.transform(capsule).and_then(|root| capsule.finish(key, &root));
    envelope::open(unlock, envelope::FILE, sealed, &mut payload)?;
    Ok(payload)
}

/// As its holder could, in a text editor.
fn edited<T: serde::Serialize + serde::de::DeserializeOwned>(
    value: &T,
    edit: impl FnOnce(&mut serde_json::Value),
) -> T {
    let mut json = serde_json::to_value(value).unwrap();
    edit(&mut json);
    serde_json::from_value(json).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, code: Code, text: &str) {
    let error = result.err().expect("it must be refused");
    assert!(error.code == code && error.cause.contains(text), "{error:?}");
}
