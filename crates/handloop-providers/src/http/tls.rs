//! HTTPS, where the `tls` feature is on.

#[cfg(feature = "tls")]
pub(super) use with::Tls;
#[cfg(not(feature = "tls"))]
pub(super) use without::Tls;

#[cfg(feature = "tls")]
mod with {
    use std::sync::Arc;

    use hyper_rustls::HttpsConnector;
    use rustls::{
        ClientConfig, RootCertStore,
        crypto::{CryptoProvider, aws_lc_rs},
        pki_types::{CertificateDer, pem::PemObject},
    };
    use rustls_platform_verifier::Verifier;

    pub(crate) struct Tls(Arc<ClientConfig>);

    impl Tls {
        pub(crate) fn new(is_needed: bool, root_certificates: &[Vec<u8>]) -> Result<Self, String> {
            let mut roots = Vec::new();
            for pem in root_certificates {
                let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
                let found = found.ok().filter(|it| !it.is_empty());
                roots.extend(found.ok_or("a root certificate is not in PEM form")?);
            }
            let config = config(is_needed, roots).map_err(|why| format!("no HTTPS: {why}"))?;
            Ok(Self(Arc::new(config)))
        }

        /// A connector that adds TLS for an `https` address.
        pub(crate) fn over<C>(&self, connector: C) -> HttpsConnector<C> {
            (connector, self.0.clone()).into()
        }
    }

    fn config(
        is_needed: bool,
        roots: Vec<CertificateDer<'static>>,
    ) -> Result<ClientConfig, rustls::Error> {
        let ours = || Arc::new(aws_lc_rs::default_provider());
        let crypto = CryptoProvider::get_default().cloned().unwrap_or_else(ours);
        let builder = ClientConfig::builder_with_provider(crypto.clone())
            .with_safe_default_protocol_versions()?;
        // Reading the system's roots takes time, and fails on a machine that has none.
        let builder = if is_needed {
            let verifier = Verifier::new_with_extra_roots(roots, crypto)?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        } else {
            builder.with_root_certificates(RootCertStore::empty())
        };
        let mut config = builder.with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(config)
    }
}

#[cfg(not(feature = "tls"))]
mod without {
    pub(crate) struct Tls;

    impl Tls {
        pub(crate) fn new(is_needed: bool, root_certificates: &[Vec<u8>]) -> Result<Self, String> {
            match is_needed || !root_certificates.is_empty() {
                true => Err("HTTPS needs the `tls` feature of handloop-providers".into()),
                false => Ok(Self),
            }
        }

        pub(crate) fn over<C>(&self, connector: C) -> C {
            connector
        }
    }
}
