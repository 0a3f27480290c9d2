#include "agent/daemon/credentials.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <memory>

#include "common/error.h"
#include "common/files.h"
#include "common/hash.h"
#include "common/text.h"
#include "proto/wire.h"

namespace tiletune {
namespace {

template <typename T, typename Result>
auto Own(T* object, Result (*release)(T*)) {
  if (object == nullptr) throw JobError("OpenSSL could not make the agent's certificate");
  return std::unique_ptr<T, Result (*)(T*)>(object, release);
}

template <typename Write>
std::string ToPem(Write write) {
  const auto memory = Own(BIO_new(BIO_s_mem()), BIO_free);
  if (write(memory.get()) != 1) throw JobError("OpenSSL could not write the agent's certificate");
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(memory.get(), &text);
  return {text, size};
}

bool KeyFitsCertificate(const Credentials& credentials) {
  const auto open = [](const std::string& pem) {
    return Own(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  };
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      PEM_read_bio_PrivateKey(open(credentials.private_key).get(), nullptr, nullptr, nullptr),
      EVP_PKEY_free);
  const std::unique_ptr<X509, void (*)(X509*)> certificate(
      PEM_read_bio_X509(open(credentials.certificate).get(), nullptr, nullptr, nullptr), X509_free);
  return key && certificate && X509_check_private_key(certificate.get(), key.get()) == 1;
}

}  // namespace

Credentials CreateCredentials() {
  const auto key = Own(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const auto certificate = Own(X509_new(), X509_free);
  X509* const x509 = certificate.get();
  X509_set_version(x509, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(x509), 1);
  // A board with no clock may think that it is 1970, so the dates do not depend on today's.
  ASN1_TIME_set_string_X509(X509_getm_notBefore(x509), "19700101000000Z");
  ASN1_TIME_set_string_X509(X509_getm_notAfter(x509), "99991231235959Z");
  X509_NAME* const name = X509_get_subject_name(x509);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(kCertificateName), -1, -1, 0);
  X509_set_issuer_name(x509, name);
  const std::string alternative_name = fmt::format("DNS:{}", kCertificateName);
  const auto extension =
      Own(X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, alternative_name.c_str()),
          X509_EXTENSION_free);
  X509_add_ext(x509, extension.get(), -1);
  X509_set_pubkey(x509, key.get());
  if (X509_sign(x509, key.get(), EVP_sha256()) == 0) throw JobError("OpenSSL could not sign");

  const auto write_key = [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  };
  return {.private_key = ToPem(write_key),
          .certificate = ToPem([&](BIO* out) { return PEM_write_bio_X509(out, x509); }),
          .token = RandomId()};
}

Credentials LoadOrCreateCredentials(const std::filesystem::path& state) {
  const std::array files = {state / "key.pem", state / "certificate.pem", state / "token"};
  const auto is_there = [](const std::filesystem::path& file) { return exists(file); };
  if (std::ranges::none_of(files, is_there)) {
    const Credentials created = CreateCredentials();
    FileUpdate update;
    update.Add(files[0], created.private_key, 0600);
    update.Add(files[1], created.certificate, 0600);
    update.Add(files[2], created.token + "\n", 0600);
    update.Commit();
  } else if (!std::ranges::all_of(files, is_there)) {
    throw InputError(
        "'{}' is there without the rest of an agent's key; move it away, or give --state another "
        "folder",
        std::ranges::find_if(files, is_there)->string());
  }
  Credentials credentials{.private_key = ReadFile(state / "key.pem"),
                          .certificate = ReadFile(state / "certificate.pem"),
                          .token = std::string(Trim(ReadFile(state / "token")))};
  if (credentials.token.empty() || !KeyFitsCertificate(credentials)) {
    throw InputError("the key or token in '{}' is damaged; delete the folder and pair again",
                     state.string());
  }
  return credentials;
}

bool SecretsMatch(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace tiletune
