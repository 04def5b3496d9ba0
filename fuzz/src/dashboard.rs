//! The dashboard's forms, sent to a dashboard on loopback.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use priviot_dashboard::Dashboard;

use crate::{Parser, owner::home_in, parser};

const PAGES: [&str; 5] = ["", "series", "train", "jobs", "cloud"];
const FORMS: [&str; 4] = [
    "\x01stream=beds&field=temp&device=a&from=2024-03-01T01:00:00Z&to=1h",
    "\x01from=1709251200&to=1709272800.5",
    "\x02stream=beds&target=yield&feature=temp&feature=site&model=linear&holdout=0.2&where=temp+%3E+1",
    "\x02target=wet&feature=temp&horizon=1h&model=logistic&holdout=0",
];

/// An input's first byte picks the page.
pub fn parser_of_forms() -> Parser {
    let dashboard = Dashboard::start(home_in("shown").0, 0).unwrap();
    let dashboard = &*Box::leak(Box::new(dashboard));
    parser("dashboard", FORMS, move |input| {
        let (page, form) = input.split_first()?;
        let (host, token) = dashboard.url["http://".len()..].split_once('/').unwrap();
        let head = format!(
            "POST /{token}{} HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\n\
             Connection: close\r\nContent-Length: {}\r\n\r\n",
            PAGES[usize::from(*page) % PAGES.len()],
            form.len()
        );
        let mut stream = TcpStream::connect(host).unwrap();
        let mut reply = Vec::new();
        stream.write_all(&[head.as_bytes(), form].concat()).unwrap();
        stream.read_to_end(&mut reply).unwrap();
        if reply.starts_with(b"HTTP/1.1 500") {
            // The page's own panic stays the one on record.
            std::panic::resume_unwind(Box::new(()));
        }
        reply.starts_with(b"HTTP/1.1 200").then_some(())
    })
}
