//! Version 4 of the API that Intel's PCS and its caching service, PCCS, share.

use std::collections::HashMap;

use priviot_attest::{Bytes, Collateral, IntelCollateral, IntelPlatform};
use priviot_error::Result;
use serde_json::value::RawValue;

use crate::http::{Reply, Service};

/// Intel's own configuration files give the address with this at its end.
pub(crate) const SGX_API: &str = "/sgx/certification/v4";
const TDX_API: &str = "/tdx/certification/v4";

pub(crate) fn fetch(
    pccs: &Service,
    root_list: Option<&Service>,
    platform: &IntelPlatform,
) -> Result<Collateral> {
    let api = if platform.is_tdx { TDX_API } else { SGX_API };
    let tcb = pccs.get(&format!("{api}/tcb?fmspc={}", hex::encode_upper(platform.fmspc)))?;
    let identity = pccs.get(&format!("{api}/qe/identity"))?;
    let pck_list = pccs.get(&format!("{SGX_API}/pckcrl?ca={}&encoding=der", platform.pck_ca))?;
    let root_ca_crl = match root_list {
        Some(service) => revocation_list(service, &service.get("")?)?,
        None => revocation_list(pccs, &pccs.get(&format!("{SGX_API}/rootcacrl"))?)?,
    };

    // Some releases of the PCCS keep the prefix that version 4 dropped from one header.
    let chain = |reply: &Reply, name: &str| {
        let value = reply.header(&format!("SGX-{name}")).or_else(|| reply.header(name));
        value.ok_or_else(|| pccs.bad_reply(format!("sent no {name} header")))
    };
    let document = |reply: &Reply, name: &str| {
        signed_document(&reply.body, name)
            .ok_or_else(|| pccs.bad_reply(format!("sent no signed {name}")))
    };
    let (tcb_info, tcb_info_signature) = document(&tcb, "tcbInfo")?;
    let (qe_identity, qe_identity_signature) = document(&identity, "enclaveIdentity")?;
    let intel = IntelCollateral {
        pck_crl_issuer_chain: chain(&pck_list, "PCK-CRL-Issuer-Chain")?,
        root_ca_crl,
        pck_crl: revocation_list(pccs, &pck_list)?,
        tcb_info_issuer_chain: chain(&tcb, "TCB-Info-Issuer-Chain")?,
        tcb_info,
        tcb_info_signature,
        qe_identity_issuer_chain: chain(&identity, "Enclave-Identity-Issuer-Chain")?,
        qe_identity,
        qe_identity_signature,
        pck_certificate_chain: None,
    };
    Ok(Collateral { intel: Some(intel), ..Collateral::default() })
}

/// The signature covers the member's exact text, so that is cut out and never written anew.
fn signed_document(body: &[u8], name: &str) -> Option<(String, Bytes)> {
    let members: HashMap<&str, &RawValue> = serde_json::from_slice(body).ok()?;
    let signature = serde_json::from_str(members.get("signature")?.get()).ok()?;
    Some((members.get(name)?.get().into(), signature))
}

/// Comes as DER, DER in hex, or PEM, depending on the service and the list.
fn revocation_list(service: &Service, reply: &Reply) -> Result<Bytes> {
    let file = hex::decode(reply.body.trim_ascii()).unwrap_or_else(|_| reply.body.clone());
    let list = Collateral::from_files(&[file]).ok().and_then(|mut c| c.revocation_lists.pop());
    list.ok_or_else(|| service.bad_reply("sent an unreadable revocation list"))
}
