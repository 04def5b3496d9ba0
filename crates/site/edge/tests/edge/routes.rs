use std::fs;

use priviot_agent::conversation::{Offer, Side};
use priviot_edge::{Event, MESSAGE_BYTES_MAX, Route, Tally};
use priviot_error::Code;

use crate::{
    assert_refused,
    site::{Inbox, ROUTES, Site, policy, send},
    tap::{Frames, Tap, play},
};

#[test]
fn each_route_reaches_each_other_and_the_authority_can_name_both_ends() {
    let site = Site::new();
    for receiving in ROUTES {
        let inbox = Inbox::of(site.device(1, receiving));
        for sending in ROUTES {
            let mut sender = site.device(0, sending).connect(&inbox.to, &policy()).unwrap();
            let mut messages = vec![vec![], vec![7; 32], vec![9; 70_000]];
            if sending == receiving {
                // More than one window, and the largest message.
                messages
                    .extend((0..66).map(|index| vec![index]).chain([vec![1; MESSAGE_BYTES_MAX]]));
            }
            messages.iter().for_each(|message| sender.send(message).unwrap());
            assert_refused(sender.send(&vec![0; MESSAGE_BYTES_MAX + 1]), Code::Limit, "at most");
            assert_eq!(site.authority().identify(sender.receiver()).unwrap().name, "valve");
            assert_eq!(sender.finish().unwrap().delivered, messages.len() as u64);
            let Event::Opened(_, proof) = inbox.next() else { panic!("{sending} to {receiving}") };
            assert_eq!(site.authority().identify(&proof).unwrap().name, "sensor");
            assert!(inbox.conversation() == (messages, None), "{sending} to {receiving}");
        }
    }
}

#[test]
fn a_receiver_that_falls_short_of_the_policy_reads_nothing() {
    let site = Site::new();
    for route in ROUTES {
        let inbox = Inbox::of(site.device(1, route));
        let higher = "controller and level >= 3".parse().unwrap();
        let mut sender = site.device(0, route).connect(&inbox.to, &higher).unwrap();
        sender.send(b"open").unwrap();
        assert_eq!(sender.finish().unwrap(), Tally { delivered: 0, undecryptable: 1 });
        assert!(inbox.conversation() == (vec![], None));
    }
}

#[test]
fn a_replayed_dropped_or_altered_message_ends_the_conversation() {
    // A sender's frames are its share, its signature, and then its messages.
    let edits: [fn(usize, Vec<u8>) -> Frames; 3] = [
        |number, call| vec![call; if number == 2 { 2 } else { 1 }],
        |number, call| vec![call; usize::from(number != 3)],
        |number, mut call| {
            call[0] ^= u8::from(number == 3);
            vec![call]
        },
    ];
    let site = Site::new();
    for route in ROUTES {
        let inbox = Inbox::of(site.device(1, route));
        for edit in edits {
            let tap = Tap::new(&inbox.to, edit);
            assert!(
                send(&site.device(0, route), &tap.address, &[b"open", b"shut", b"open"]).is_err()
            );
            let (messages, error) = inbox.conversation();
            assert_eq!((messages, error.unwrap().code), (vec![b"open".to_vec()], Code::Tampered));
        }
    }
}

#[test]
fn a_recorded_conversation_shows_nothing_and_cannot_be_played_again() {
    let site = Site::new();
    let secret = b"open the valve to 80 percent";
    for route in ROUTES {
        let inbox = Inbox::of(site.device(1, route));
        let tap = Tap::passive(&inbox.to);
        assert_eq!(send(&site.device(0, route), &tap.address, &[secret]).unwrap(), 1);
        assert_eq!(inbox.conversation().0, [secret]);
        let recorded = tap.take();
        assert!(
            !recorded.concat().windows(10).any(|run| run == &secret[..10] || run == b"controller")
        );
        play(&inbox.to, &recorded);
        send(&site.device(0, route), &inbox.to, &[b"next"]).unwrap();
        assert_eq!(inbox.conversation().0, [b"next"]);
    }
}

#[test]
fn a_recorded_line_to_the_agent_cannot_be_played_again() {
    let site = Site::new();
    let inbox = Inbox::of(site.device(1, "enhanced"));
    let tap = Tap::passive(&site.agents[0].address);
    let access = priviot_edge::AgentAccess { address: tap.address.clone(), ..site.access(0) };
    let device = site.device_on(0, Route::Enhanced(access));
    // The first has an enrolment, and the second only resumes.
    for _ in 0..2 {
        send(&device, &inbox.to, &[b"open"]).unwrap();
        assert_eq!(inbox.conversation().0, [b"open"]);
        play(&site.agents[0].address, &tap.take());
    }
    send(&device, &inbox.to, &[b"next"]).unwrap();
    assert_eq!(inbox.conversation().0, [b"next"]);
}

#[test]
fn a_signature_and_an_envelope_are_good_for_one_place_alone() {
    let site = Site::new();
    let bulletin = site.authority().bulletin().clone();
    let key = &site.keys[1];
    let links = || {
        let sender = Offer::generate();
        let receiver = Offer::generate();
        let shares = (sender.share(), receiver.share());
        let sender = sender.agree(Side::Sender, "", shares.1).unwrap();
        (sender, receiver.agree(Side::Receiver, "", shares.0).unwrap())
    };
    let (sender, receiver) = links();
    let (_, other) = links();
    let kit = bulletin.signing_kit(key.holder.serial).unwrap();
    let signature = priviot_abe::Signer::new(key, kit).unwrap().sign(sender.own_digest());
    let proof = receiver.peer_proof(signature.clone());
    bulletin.verify(&proof).unwrap();
    for link in [&other, &sender] {
        assert_refused(
            bulletin.verify(&link.peer_proof(signature.clone())),
            Code::Denied,
            "not valid",
        );
    }

    let mut place = receiver.first_place(&proof);
    let access = priviot_abe::Access::Policy(policy());
    let sealed = sender.first_place(&proof).encrypt(&bulletin, &access, b"open").unwrap();
    assert_eq!(place.take().decrypt(&bulletin, key, &sealed).unwrap(), b"open");
    for elsewhere in [place, other.first_place(&proof)] {
        assert_refused(elsewhere.decrypt(&bulletin, key, &sealed), Code::Tampered, "altered");
    }
    assert!(Offer::generate().agree(Side::Sender, "", [0; 32]).is_err());
}

#[test]
fn a_revoked_device_is_refused_even_if_it_keeps_the_old_public_file() {
    for route in ROUTES {
        let site = Site::new();
        let inbox = Inbox::of(site.device(1, route));
        let stale = site.folder.path().join("stale.json");
        fs::copy(site.public(), &stale).unwrap();
        // Its agent is not told either, at first.
        let thief = match route {
            "direct" => site.device_on(0, Route::Direct(stale)),
            _ => site.device(0, route),
        };
        let mut under_way = thief.connect(&inbox.to, &policy()).unwrap();
        site.authority().revoke("sensor").unwrap();
        site.provision(&["valve's agent"]).unwrap();

        let late = under_way.send(b"open").and_then(|()| under_way.finish());
        assert_refused(late, Code::Conflict, "revoked during this conversation");
        assert_eq!(inbox.conversation().0.len(), 0);
        assert_refused(
            send(&thief, &inbox.to, &[b"open"]),
            Code::Denied,
            "before the last revocation",
        );
        site.provision(&[]).unwrap();
        let text = if route == "direct" { "current device" } else { "does not serve" };
        assert_refused(send(&site.device(0, route), &inbox.to, &[]), Code::Denied, text);

        let mut authority = site.authority();
        let successor = authority.issue("successor", priviot_abe::Role::Device, None).unwrap();
        drop(authority);
        let successor = priviot_edge::Device::new(successor, Route::Direct(site.public())).unwrap();
        assert_eq!(send(&successor, &inbox.to, &[b"open"]).unwrap(), 1);
    }
}

#[test]
fn new_messages_are_closed_to_a_revoked_agent() {
    let site = Site::new();
    let inbox = Inbox::of(site.device(1, "enhanced"));
    let sensor = site.device(0, "enhanced");
    assert_eq!(send(&sensor, &inbox.to, &[b"before"]).unwrap(), 1);
    site.authority().revoke("valve's agent").unwrap();
    site.provision(&[]).unwrap();
    assert_eq!(send(&sensor, &inbox.to, &[b"after"]).unwrap(), 0);
}
