/* The library that ONNX Runtime loads. */

#include "attention.h"
#include "product.h"

/* Every session shares the one domain, which lasts as long as the process. */
Status RegisterCustomOps(void *options, void *const *(*const *base)(uint32_t)) {
  static void *domain;
  api = base[0](API_VERSION);
  if (!domain) {
    void *made;
    TRY(CALL(CreateCustomOpDomain, (const char *, void **), "csks", &made));
    TRY(CALL(CustomOpDomain_Add, (void *, const void *), made, &panel_product));
    TRY(CALL(CustomOpDomain_Add, (void *, const void *), made, &cached_attention));
    domain = made;
  }
  return CALL(AddCustomOpDomain, (void *, void *), options, domain);
}
