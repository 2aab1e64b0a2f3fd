{{ include "deskfarm.storeAccount" (list . "scheduler") }}
