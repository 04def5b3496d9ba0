//! What a request refuses by itself, whichever front end sent it.

use priviot_error::Code;
use priviot_sdk::{
    Request, Unattended,
    authority::{IssueKey, ListKeys, RevokeKey, SetUpAuthority},
    backups::Republish,
    erasure::Erase,
    jobs::JoinJob,
    members::{AddMember, ListMembers, RemoveMembers, RequestMembership},
    training::Train,
};
use serde_json::json;

use crate::site::{Site, assert_refused, with};

#[track_caller]
fn assert_asks(site: &Site, request: impl Request, consequence: &str) {
    let outcome = site.owner.borrow_mut().perform(request, &Unattended);
    assert_refused(outcome.map(|reply| json!(reply)), Code::Usage, consequence);
}

#[test]
fn nothing_is_destroyed_unless_the_user_confirms() {
    let site = Site::new();
    site.import("x\n1\n2\n", json!({}));
    let candidate = Site::without_home().ask::<RequestMembership>(json!({}));
    site.ask::<AddMember>(
        json!({"name": "ana", "request": candidate["request"], "role": "enroller", "streams": []}),
    );
    site.ask::<SetUpAuthority>(json!({}));
    let key = site.write("empty", "").with_file_name("ben.key");
    site.ask::<IssueKey>(
        json!({"name": "ben", "terms": {"attributes": ["a"]}, "holder": {"reader": key}}),
    );
    let state = || {
        [
            site.stats("s")["frames"].take(),
            site.ask::<ListMembers>(json!({})),
            site.ask::<ListKeys>(json!({})),
        ]
    };
    let before = state();

    assert_asks(&site, Erase::Stream("s".into()), "of stream s, from data, with 2 imported rows");
    assert_asks(
        &site,
        RemoveMembers { names: vec!["ana".into()], keep: Vec::new() },
        "Members removed: ana",
    );
    assert_asks(&site, RevokeKey { authority: None, name: "ben".into() }, "key of ben");
    assert_asks(&site, Republish, "lacked 0 entries");
    assert_eq!(state(), before);
}

#[test]
fn a_setting_that_would_be_ignored_is_refused() {
    let site = Site::new();
    site.import("x,y\n1,2\n", json!({}));
    for more in [
        json!({"holdout_by": "time"}),
        json!({"test": "t", "holdout": 0.2}),
        json!({"grid": {"nearest": true}}),
    ] {
        let request = with(json!({"stream": "s", "target": "y"}), more);
        assert_refused(site.try_ask::<Train>(request), Code::Usage, "leave out");
    }
    for settings in [
        json!({"again": true, "on_conflict": "keep"}),
        json!({"device": "d", "reading": {"device_column": "x"}}),
        json!({"reading": {"header": true, "no_header": true}}),
        json!({"reading": {"interval": "1h"}}),
    ] {
        assert_refused(site.try_import("x,y\n3,4\n", settings), Code::Usage, "leave out");
    }
    assert_refused(site.try_ask::<JoinJob>(json!({"min_rows": 100})), Code::Usage, "leave out");
}
