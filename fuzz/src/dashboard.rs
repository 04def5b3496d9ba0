//! The dashboard's addresses and forms, sent to a dashboard on loopback.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use priviot_dashboard::Dashboard;

use crate::{Parser, owner::home_in, parser, tables::READINGS};

const REQUESTS: [(&str, &str); 15] = [
    ("GET", ""),
    ("GET", "series"),
    ("POST", "train"),
    ("GET", "device"),
    ("POST", "query"),
    ("GET", "models"),
    ("GET", "train"),
    ("POST", "series"),
    ("POST", "alerts"),
    ("GET", "query"),
    ("GET", "model"),
    ("GET", "job"),
    ("GET", "receipt"),
    ("GET", "cloud"),
    ("GET", "import"),
];
const FORMS: [&str; 16] = [
    "\x00search=a&sort=-seen&page=2",
    "\x01stream=beds&field=temp&field=site&device=a&from=2024-03-01T01:00:00Z&to=1h",
    "\x01from=1709251200&to=1709272800.5",
    "\x02stream=beds&target=yield&feature=temp&feature=site&model=linear&holdout=0.2&where=temp+%3E+1",
    "\x02stream=beds&target=yield&feature=temp&horizon=1h&holdout=0",
    "\x03stream=beds&name=a",
    "\x04sql=SELECT+time,+avg(temp)+FROM+beds+GROUP+BY+1",
    "\x07stream=beds&from=1709251200&to=yesterday",
    "\x08stream=beds&name=hot&when=temp+%3E+20&hysteresis=2&for=10m&device=a",
    "\x08remove=hot",
    "\x09sql=SELECT+site,+count(*)+FROM+beds+GROUP+BY+1",
    "\x0ajob=00112233445566778899aabbccddeeff&as=onnx",
    "\x0bhash=00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff",
    "\x0cjob=00112233445566778899aabbccddeeff",
    "\x0d",
    "\x0estream=beds&device-column=probe&timezone=UTC&rename=temp%3Dt&unit=t%3DC&missing=-1&skip-lines=0",
];

fn ask(dashboard: &Dashboard, method: &str, address: &str, body: &[u8]) -> String {
    let (host, token) = dashboard.url["http://".len()..].split_once('/').unwrap();
    let head = format!(
        "{method} /{token}{address} HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\n\
         Connection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let mut stream = TcpStream::connect(host).unwrap();
    let mut reply = Vec::new();
    // An address that is too long is refused before it has been sent.
    _ = stream.write_all(&[head.as_bytes(), body].concat());
    _ = stream.read_to_end(&mut reply);
    String::from_utf8_lossy(&reply).into()
}

/// An input's first byte picks the request, which is followed to its end.
pub fn parser_of_forms() -> Parser {
    let dashboard = Dashboard::start(home_in("shown").0, 0).unwrap();
    let dashboard = &*Box::leak(Box::new(dashboard));
    let uploaded = ask(dashboard, "POST", "upload?name=readings.csv", READINGS.as_bytes());
    let upload = uploaded.rsplit_once('?').unwrap().1.to_owned();
    parser("dashboard", FORMS, move |input| {
        let (choice, form) = input.split_first()?;
        let (method, page) = REQUESTS[usize::from(*choice) % REQUESTS.len()];
        let escaped = form.iter().map(|&byte| match byte {
            b'&' | b'=' | b'+' | b'%' => char::from(byte).into(),
            _ => format!("%{byte:02x}"),
        });
        let mut address = format!("{page}?{}", String::from_iter(escaped));
        if page == "import" {
            address += &format!("&{upload}");
        }
        let mut reply = match method {
            "GET" => ask(dashboard, method, &address, &[]),
            _ => ask(dashboard, method, page, form),
        };
        loop {
            match reply.get(9..12)? {
                "200" => return Some(()),
                "202" => {}
                "303" => {
                    address = reply.lines().find_map(|own| own.strip_prefix("location: ./"))?.into()
                }
                // The page's own panic stays the one on record.
                "500" => std::panic::resume_unwind(Box::new(())),
                _ => return None,
            }
            reply = ask(dashboard, "GET", &address, &[]);
        }
    })
}
