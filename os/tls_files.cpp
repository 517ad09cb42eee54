#include "os/tls_files.h"

#include <fcntl.h>
#include <openssl/pem.h>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::os {
namespace {

Result<std::string> read_pem(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return fail_errno("cannot read " + printable(path));
  if (auto text = read_file(file, size_t{1} << 20)) return std::move(*text);
  return fail("{} is not a file of at most 1 MB", printable(path));
}

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

template <typename Object>
Owned<Object> parse_pem(const std::string& text,
                        Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
                        void (*free)(Object*)) {
  const Owned<BIO> input(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  return {read(input.get(), nullptr, no_passphrase, nullptr), free};
}

}  // namespace

Result<std::string> read_certificates(const std::string& path) {
  auto text = read_pem(path);
  if (!text || parse_pem(*text, PEM_read_bio_X509, X509_free)) return text;
  return fail("{} has no certificate in PEM", printable(path));
}

Result<std::string> read_key(const std::string& path, const std::string& its_certificate) {
  auto text = read_pem(path);
  if (!text) return text;
  const auto key = parse_pem(*text, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!key) return fail("{} has no private key in PEM, without a passphrase", printable(path));
  const auto certificate = parse_pem(its_certificate, PEM_read_bio_X509, X509_free);
  if (certificate && X509_check_private_key(certificate.get(), key.get()) == 1) return text;
  return fail("{} is not the key of the certificate", printable(path));
}

}  // namespace opstat::os
