/* Opens a package, for the device on the command line if there is one, and says what it got. */
#include <stdio.h>

#include "tiletune_runtime.h"

int main(int argc, char** argv) {
  tiletune_model* model = tiletune_model_open_on(argv[1], NULL, argc > 2 ? argv[2] : NULL);
  if (!model) {
    puts(tiletune_error());
    return 1;
  }
  const tiletune_tensor* input = tiletune_model_input(model, 0);
  printf("opened %s; %s; %s: %s\n", tiletune_model_device(model), tiletune_model_description(model),
         input->name, input->description);
  tiletune_model_close(model);
  return 0;
}
