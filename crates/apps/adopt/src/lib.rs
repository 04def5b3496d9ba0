//! Adoption, as far as it needs the owner's code, which a gateway does not link.

mod home;

use priviot_catalogue::{Catalogue, Enrolment, Tokens};
use priviot_error::{Code, Result};
use priviot_gateway::adoption::{Proposed, Setup, Survey};
use priviot_job::PublicKeys;
use priviot_sdk::{
    Home, Owner, Place, Session, Unattended, User,
    members::{AcceptWelcome, AddMember, RequestMembership, RoleName},
};

pub use self::home::open_home;

/// Gives each stream a name that is free or the gateway's own, and leaves out the devices that have keys.
pub fn fit(survey: &mut Survey, setup: &Setup, catalogue: &Catalogue) -> Result<()> {
    if survey.streams.is_empty() && (survey.frames == 0 || !setup.needs_subscription()) {
        return Err(Code::NoResult.error(
            if setup.is_new() { "no sensor was heard" } else { "no new kind of sensor was heard" },
            "listen for longer with --listen, and check that this login may read the sensors' topics",
        ));
    }
    let gateway = keys_of(setup);
    for proposed in &mut survey.streams {
        let is_free = |name: &String| match catalogue.stream_index(name) {
            Some(index) => gateway.as_ref().is_ok_and(|keys| catalogue.is_adopter(index, keys)),
            None => true,
        };
        let numbered = (2..).map(|number: usize| format!("{}_{number}", proposed.stream));
        let name = [proposed.stream.clone()].into_iter().chain(numbered).find(is_free);
        proposed.stream = name.expect("a catalogue has only so many streams");
        proposed.devices.retain(|device| !setup.has_key(&proposed.stream, device));
    }
    Ok(())
}

/// Makes the gateway's home, the streams, the keys and the settings. After a failure it can be run again.
pub fn carry_out(
    survey: &mut Survey,
    setup: &Setup,
    owner: &mut Owner,
    user: &dyn User,
) -> Result<()> {
    admit_gateway(setup, owner, user)?;
    setup.make_holding_key(&*open_home(&setup.home())?)?;
    let gateway = keys_of(setup)?;
    let session = owner.session(user)?;
    for proposed in &survey.streams {
        add_stream(proposed, &gateway, setup, session)?;
    }
    let needs_invite = setup.is_new() && matches!(session.place(), Place::Server(_));
    let invite = needs_invite.then(|| Tokens::of(session).issue_for_ingest()).transpose()?;
    setup.write(survey, invite.map(|invite| invite.expose()).as_deref())
}

fn keys_of(setup: &Setup) -> Result<PublicKeys> {
    Ok(Home::at(setup.home()).settings()?.identity(None)?.public().clone())
}

fn admit_gateway(setup: &Setup, owner: &mut Owner, user: &dyn User) -> Result<()> {
    let mut gateway = Owner::at(setup.home());
    let own = owner.catalogue(user)?.id;
    match gateway.home()?.settings().ok().and_then(|settings| settings.catalogue) {
        Some(joined) if joined == own => return Ok(()),
        Some(_) => {
            let cause = format!("the gateway in {} is another owner's", setup.home().display());
            return Err(Code::AlreadyExists.error(cause, "name a file in another folder"));
        }
        None => {}
    }
    let request = gateway.perform(RequestMembership { passphrase: None }, &Unattended)?.request;
    let known = owner.catalogue(user)?.member(&keys_of(setup)?).map(|member| member.name.clone());
    let name = known.unwrap_or_else(|_| setup.member_name());
    let admission = AddMember { name, request, role: RoleName::Enroller, streams: Vec::new() };
    let welcome = owner.perform(admission, user)?.welcome;
    gateway.perform(AcceptWelcome { welcome }, &Unattended).map(drop)
}

/// The owner enrols these devices, so they do not wait.
fn add_stream(
    proposed: &Proposed,
    gateway: &PublicKeys,
    setup: &Setup,
    session: &mut Session,
) -> Result<()> {
    let Proposed { stream, devices, schema, .. } = proposed;
    if session.catalogue().stream(stream).is_err() {
        session.commit(|draft| draft.add_stream(stream, schema))?;
    }
    let enrolment =
        Enrolment { by_gateway: true, ..Enrolment::new(stream, devices.iter().cloned().collect()) };
    let enrolled = session.commit(|draft| {
        draft.name_adopter(stream, gateway)?;
        draft.enrol(&enrolment, None)
    })?;
    for device in &enrolled {
        setup.save_key(stream, &device.device, &device.key_file())?;
    }
    setup.save_versions(stream, &session.catalogue().stream(stream)?.1.versions)
}
