//! How parties reach one enclave, whatever the server does.

use priviot_api::{Blob, Cloud, Delivery, Inquiry, Invite, Standing};
use priviot_client::Client;
use priviot_job::{Identity, decode, encode};
use serde_json::{Value, json};

use crate::{
    circuits::SUM,
    fleet::readings,
    parties::{DELIVER, Parties, SIMULATOR},
    proxy::as_json,
    support::User,
};

impl Parties {
    fn edit_deliveries(&self, mut edit: impl FnMut(&mut Delivery) + Send + 'static) {
        self.proxy.edit_requests(DELIVER, move |body| {
            let mut delivery = decode("a delivery", body).unwrap();
            edit(&mut delivery);
            *body = encode(&delivery).to_vec();
        });
    }

    fn last_delivery(&self) -> Delivery {
        decode(
            "a delivery",
            &self
                .proxy
                .take_traffic()
                .iter()
                .rfind(|exchange| exchange.path == DELIVER)
                .unwrap()
                .request,
        )
        .unwrap()
    }

    #[track_caller]
    fn assert_aborted(&self, job: &str, cause: &str) {
        self.proxy.behave();
        let status = self[0].json(&format!("job status {job}"));
        assert!(
            status["state"] == "failed"
                && status["error"]["cause"].as_str().unwrap().contains(cause),
            "{status}"
        );
        self[0].fails(&format!("job result {job}"), 1, cause);
    }
}

#[test]
fn the_host_can_neither_drop_nor_add_a_frame_once_its_owner_has_joined() {
    let parties = Parties::new(2);
    let frames = Vec::from_iter(parties.iter().map(|party| {
        party.ok("stream add beds --field time:time --field t:i16");
        let frames = readings(&mut party.device("beds", "north", ""), 0..20);
        party.ingest(&frames[..10]);
        frames
    }));
    let start = || {
        let job = parties.propose("stats --fields t --recipient p0", 2);
        parties.join(1, &job, "--stream beds");
        job
    };
    let job = start();
    parties[1].ingest(&frames[1][10..15]);
    assert_eq!(parties.join(0, &job, "--stream beds --wait")["groups"][0]["rows"], 20);

    // A day's worth of batch numbers ahead takes in whatever comes next.
    for (shift, frame) in [(-1, 16), (43_200_000, 18)] {
        parties.edit_deliveries(move |delivery| {
            delivery
                .feed
                .iter_mut()
                .for_each(|feed| feed.cursor = feed.cursor.saturating_add_signed(shift))
        });
        let job = start();
        parties.proxy.behave();
        parties[1].ingest([&frames[1][frame]]);
        parties[1].ok("stats beds");
        parties.join(0, &job, "--stream beds");
        parties.iter().for_each(|party| {
            party.fails(
                &format!("job result {job} --wait"),
                1,
                "frames of \"p1\" are not exactly those",
            )
        });
    }
}

#[test]
fn sixty_four_parties_join_at_their_own_time() {
    let parties = Parties::new(64);
    let names = Vec::from_iter((0..64).map(|role| format!("x{role}")));
    let inputs = String::from_iter(names.iter().map(|name| format!("input {name}: 0 to 255\n")));
    parties[0]
        .write("total.rule", format!("{inputs}output total: 0 to 16320 = {}", names.join(" + ")));
    let job = parties.propose(
        &format!(
            "circuit total.rule --recipient p7 --recipient p63{}",
            String::from_iter((0..64).map(|role| format!(" --input p{role}")))
        ),
        64,
    );
    (0..64).map(|turn| turn * 5 % 64).for_each(|role| {
        drop(parties.join(role, &job, &format!("--input {role:x} --allow unseen-circuit")))
    });
    assert_eq!(
        [7, 63, 8].map(|role| parties.result(role, &job)["outputs"].take()),
        [json!(["07e0"]), json!(["07e0"]), Value::Null]
    );
}

#[test]
fn a_job_ends_with_its_reason_when_it_cannot_run() {
    let mut parties = Parties::new(3);
    let job = parties.sum("--timeout 8s");
    parties.join(0, &job, "--input 1 --circuit sum.rule");
    parties[0].fails(
        &format!("job join {job} --input 2 --circuit sum.rule --yes {SIMULATOR}"),
        1,
        "already",
    );
    parties[2].fails(&format!("job show {job}"), 1, "no party");
    parties[0].fails(&format!("job result {job} --wait"), 1, "since \"p1\" did not join");
    parties[1].fails(
        &format!("job join {job} --input 2 --circuit sum.rule --yes {SIMULATOR}"),
        1,
        "timed out",
    );

    let job = parties.sum("");
    parties[1].fails(&format!("job join {job} --input 2 --circuit sum.rule --yes"), 3, "simulat");
    parties[1].fails(
        &format!("job join {job} --input 2 --circuit sum.rule --yes --engine local"),
        2,
        "one party's process",
    );
    parties[1].fails(&format!("job join {job} --yes {SIMULATOR}"), 2, "--input");
    parties[0].fails(
        &format!(
            "job join {job} --input 2 --circuit sum.rule --expect p1=p2.json --yes {SIMULATOR}"
        ),
        3,
        "with that card",
    );
    parties[1].write("other.rule", SUM.replace('+', "-"));
    parties[1].fails(
        &format!("job join {job} --input 2 --circuit other.rule --yes {SIMULATOR}"),
        3,
        "not the one in that file",
    );
    parties[1].ok(&format!("job cancel {job}"));
    parties[0].fails(&format!("job result {job}"), 1, "\"p1\" cancelled");

    let ended = parties.sum("");
    let lost = parties.sum("");
    parties.join(0, &ended, "--input 1 --circuit sum.rule");
    parties.join(1, &ended, "--input 2 --circuit sum.rule --wait");
    parties.server.restart("");
    assert_eq!(parties.result(0, &ended)["outputs"], json!(["003"]));
    parties[0].fails(&format!("job result {lost}"), 1, "server stopped");
    User::new().fails(&format!("job show {ended}"), 2, "embedded store");
}

#[test]
fn a_swapped_circuit_role_or_job_is_refused() {
    let parties = Parties::new(2);
    let job = parties.sum("");
    parties.edit_deliveries(|delivery| delivery.inquiry.role = 0);
    parties[1].fails(
        &format!("job join {job} --input 2 --circuit sum.rule --yes {SIMULATOR}"),
        1,
        "another party's role",
    );
    parties.assert_aborted(&job, "another party's role");

    let job = parties.sum("");
    let other = parties.sum("");
    let swap = move |request: &mut Value| request["job"] = json!(other);
    for path in ["/v1/joint/proposal", "/v1/joint/challenge"] {
        parties.proxy.edit_requests(path, as_json(swap.clone()));
        parties[1].fails(
            &format!("job join {job} --input 2 --circuit sum.rule --yes {SIMULATOR}"),
            3,
            "another job",
        );
    }
    parties.proxy.behave();

    parties[0].write("difference.rule", SUM.replace('+', "-"));
    parties.propose("circuit difference.rule --input p0 --input p1 --recipient p0", 2);
    let order = if parties.server.database_url.is_some() { "ctid" } else { "rowid" };
    parties.server.execute(&format!(
        "UPDATE pieces SET bytes = (SELECT bytes FROM pieces ORDER BY {order} DESC LIMIT 1)"
    ));
    parties.join(0, &job, "--input 5 --circuit sum.rule");
    parties.join(1, &job, "--input 2 --circuit sum.rule");
    parties.iter().for_each(|party| {
        party.fails(&format!("job result {job} --wait"), 1, "circuit is not the one")
    });
}

/// The host's own account on its server.
fn host(parties: &Parties) -> Client {
    let token =
        parties[0].json("token add")["invite"].as_str().unwrap().parse::<Invite>().unwrap().token;
    parties.server.execute("UPDATE tokens SET scope = 0 WHERE scope = 2");
    Client::new(Invite { token, ..parties.server.invite.parse().unwrap() })
}

#[test]
fn a_replayed_input_or_a_host_that_poses_as_a_party_aborts_the_job() {
    let parties = Parties::new(2);
    let host = host(&parties);
    let job = parties.sum("");
    parties.join(1, &job, "--input 2 --circuit sum.rule");
    let recorded = parties.last_delivery();
    host.deliver(recorded.clone()).unwrap_err();
    parties.assert_aborted(&job, "a second time");

    let job = parties.sum("");
    let inquiry = |job: &str| Inquiry {
        job: serde_json::from_value(job.trim().into()).unwrap(),
        ..recorded.inquiry
    };
    host.deliver(Delivery { inquiry: inquiry(&job), ..recorded.clone() }).unwrap_err();
    parties.assert_aborted(&job, "did not send");

    // The host attests the enclave and seals an input as a party would, but has only its own key to sign with.
    let job = parties.sum("");
    let inquiry = inquiry(&job);
    let nonce = [0; 32];
    let attestation =
        host.challenge(priviot_api::Challenge { job: inquiry.job, nonce }).unwrap().attestation;
    let verified = priviot_attest::verify_insecure_simulator(
        &attestation.evidence,
        &attestation.collateral,
        priviot_host::unix_time().as_secs(),
    )
    .unwrap();
    let document = host.proposal(priviot_api::JointRef { job: inquiry.job }).unwrap().job;
    let enclave =
        priviot_job::VerifiedEnclave::new(&verified, &document, &attestation.keys, &nonce).unwrap();
    let mut messages = Vec::new();
    let collect = |message| {
        messages.push(Blob(message));
        Ok(())
    };
    enclave.send_input(&Identity::generate(), 1, &[0; 40], collect).unwrap();
    let signature = Identity::generate().sign(priviot_job::cancellation(inquiry.job));
    host.cancel(priviot_api::Cancellation { job: inquiry.job, role: 1, signature }).unwrap_err();
    host.deliver(Delivery {
        inquiry,
        greeting: Some(messages.remove(0)),
        batches: messages,
        feed: None,
    })
    .unwrap_err();
    parties.assert_aborted(&job, "did not send");
}

#[test]
fn a_party_may_start_its_input_again_but_only_with_the_same_enclave() {
    let parties = Parties::new(2);
    let host = host(&parties);
    let job = parties.sum("");
    parties.edit_deliveries(|delivery| delivery.batches.clear());
    assert_eq!(
        parties.join(1, &job, "--input 9 --circuit sum.rule")["missing"],
        json!(["p0", "p1"])
    );
    parties.proxy.behave();
    parties.join(1, &job, "--input 2 --circuit sum.rule");
    assert_eq!(
        parties.join(0, &job, "--input 5 --circuit sum.rule --wait")["outputs"],
        json!(["007"])
    );

    // A reply opens only for the party that it was sealed to.
    let hash = serde_json::from_value(job.trim().into()).unwrap();
    let for_recipient @ Standing::Ended(_) =
        host.standing(Inquiry { job: hash, role: 0, wait: false }).unwrap()
    else {
        panic!()
    };
    parties
        .proxy
        .edit_replies("/v1/joint/standing", as_json(move |reply| *reply = json!(for_recipient)));
    parties[1].fails(&format!("job result {job}"), 1, "does not come from the enclave");
    parties.proxy.behave();

    let proposal = host.proposal(priviot_api::JointRef { job: hash }).unwrap();
    parties.server.execute("DELETE FROM proposals; DELETE FROM endings");
    host.propose(proposal).unwrap();
    parties[1].fails(
        &format!("job join {job} --input 2 --circuit sum.rule --yes {SIMULATOR}"),
        3,
        "another enclave",
    );
}

#[test]
fn one_home_cannot_take_all_workers_and_a_jobs_time_zone_is_shown() {
    let parties = Parties::new(2);
    let task = "stats --fields t --every 1d --timezone Asia/Tokyo --recipient p0";
    let jobs = [(); 8].map(|()| parties.propose(task, 2));
    assert!(parties[1].ok(&format!("job show {}", jobs[0])).contains("Asia/Tokyo"));
    parties[0].fails(&parties.proposal(task, 2), 1, "its share");
    let card = parties[0].path("p0.json");
    let other = format!("--party p0={} --party p1 --recipient p1", card.display());
    parties[1].ok(&format!("job new stats --fields t {other} {SIMULATOR}"));
    assert!(parties[1].ok("job list").contains(&jobs[7]));
}
