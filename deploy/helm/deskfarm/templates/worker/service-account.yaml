{{ include "deskfarm.storeAccount" (list . "worker") }}
