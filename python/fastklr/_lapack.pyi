routines: object
