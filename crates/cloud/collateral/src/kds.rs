//! AMD's key distribution service (publication 57230).

use priviot_attest::{AmdProduct, Collateral, SnpReport, SnpTcb};
use priviot_error::Result;

use crate::http::Service;

pub(crate) fn fetch(kds: &Service, report: &SnpReport) -> Result<Collateral> {
    let (product, vcek) = signing_vcek(kds, report)?;
    let chain = kds.get(&format!("/vcek/v1/{product}/cert_chain"))?.body;
    let list = kds.get(&format!("/vcek/v1/{product}/crl"))?.body;
    Collateral::from_files(&[vcek, chain, list])
        .ok()
        .filter(|found| found.certificates.len() >= 3 && !found.revocation_lists.is_empty())
        .ok_or_else(|| kds.bad_reply("sent an unreadable chain or revocation list"))
}

pub(crate) fn vcek_path(report: &SnpReport, product: AmdProduct) -> String {
    let SnpTcb { bootloader, tee, snp, microcode, fmc } = report.reported_tcb(product);
    let fmc = if product == AmdProduct::Turin { format!("fmcSPL={fmc}&") } else { String::new() };
    format!(
        "/vcek/v1/{product}/{}?{fmc}blSPL={bootloader}&teeSPL={tee}&snpSPL={snp}&ucodeSPL={microcode}",
        hex::encode(report.chip_id(product))
    )
}

/// An old report fits two generations, and only the right one's key verifies it.
fn signing_vcek(kds: &Service, report: &SnpReport) -> Result<(AmdProduct, Vec<u8>)> {
    let mut failures = Vec::new();
    for &product in report.products() {
        match kds.get(&vcek_path(report, product)) {
            Ok(reply) if report.is_signed_by(&reply.body) => return Ok((product, reply.body)),
            Ok(_) => failures.push(kds.bad_reply(format!("has no {product} key for this report"))),
            Err(error) => failures.push(error),
        }
    }
    let joined = failures.into_iter().reduce(|mut all, next| {
        if all.cause != next.cause {
            all.cause = format!("{}; {}", all.cause, next.cause).into();
        }
        all
    });
    Err(joined.unwrap_or_else(|| kds.bad_reply("has no key for this processor")))
}
