//! The value of a browser's cookie: a time of expiry, signed with the user's token.
//!
//! The daemon stores nothing, so a session lasts across restarts and is good on every replica. It ends when it
//! expires or when the token changes.

use aws_lc_rs::hmac;
use subtle::ConstantTimeEq;

use super::Account;
use crate::{
    config::Role,
    time::{Span, Time},
};

/// A screen on a wall should not need attention each morning, but an operator's session should end with the shift.
pub fn lifetime(role: Role) -> Span {
    if role == Role::Operate { Span::MINUTE.times(12 * 60) } else { Span::DAY.times(30) }
}

pub fn begin(account: &Account, now: Time) -> String {
    signed(account, now + lifetime(account.role))
}

pub fn is_valid(cookie: &str, account: &Account, now: Time) -> bool {
    let expiry = cookie.split_once('.').and_then(|(expiry, _)| expiry.parse().ok()).map(Time);
    expiry.is_some_and(|expiry| now < expiry && signed(account, expiry).as_bytes().ct_eq(cookie.as_bytes()).into())
}

fn signed(Account { name, role, token }: &Account, Time(expiry): Time) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
    let signature = hmac::sign(&key, format!("tailwatch session {expiry} {} {name}", role.name()).as_bytes());
    signature.as_ref().iter().fold(format!("{expiry}."), |text, byte| text + &format!("{byte:02x}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_ends_at_its_expiry_and_can_be_neither_extended_nor_promoted() {
        let account = |role| Account { name: "desk".into(), role, token: "open-sesame".into() };
        let (reader, start) = (account(Role::Read), Time(1 << 60));
        let (cookie, end) = (begin(&reader, start), start + lifetime(Role::Read));
        assert!(is_valid(&cookie, &reader, Time(end.0 - 1)) && !is_valid(&cookie, &reader, end));
        assert!(!is_valid(&cookie.replace(&end.0.to_string(), &(end.0 + 1).to_string()), &reader, start));
        assert!(!is_valid(&cookie, &account(Role::Operate), start));
    }
}
