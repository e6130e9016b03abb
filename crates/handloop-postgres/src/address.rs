//! Reads a URL as psql does, where sqlx would check less than it asks for.

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

const ROOT_KEYS: [&str; 3] = ["sslrootcert", "ssl-root-cert", "ssl-ca"];

/// This reads the password file, if there is one.
pub(crate) fn parse(url: &str) -> Result<PgConnectOptions, sqlx::Error> {
    let url = Url::parse(url).map_err(|why| sqlx::Error::Configuration(why.into()))?;
    // PgBouncer refuses this setting, and we store no floats.
    let options = PgConnectOptions::from_url(&url)?.extra_float_digits(None);

    let in_url = url.query_pairs().filter(|(key, _)| ROOT_KEYS.contains(&&**key)).last();
    let root = in_url.map(|(_, root)| root.into_owned()).or(std::env::var("PGSSLROOTCERT").ok());
    let Some(root) = root.filter(|root| !root.is_empty()) else { return Ok(options) };
    if root == "system" {
        // sqlx always trusts the system's authorities, and would take the word for a file's name.
        return Ok(options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(Vec::new()));
    }
    if matches!(options.get_ssl_mode(), PgSslMode::Require) {
        return Ok(options.ssl_mode(PgSslMode::VerifyCa));
    }
    Ok(options)
}
