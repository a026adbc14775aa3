/* What a field means: its role, its units, its presence and its categories. All of it is local.
 *
 * A new field gets the role of its name, if that is a usual one and its shape fits: REF_energy is
 * an energy. A one-byte field has_NAME with a value per sample becomes the flag of the field NAME.
 * The calls here overrule that. Views, batches and written files keep what a field means. */
#ifndef SHARDEAL_MEANING_H
#define SHARDEAL_MEANING_H

#include <shardeal/schema.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where the 9 numbers of a symmetric tensor lie among Voigt's 6: xx yy zz yz xz xy. */
static const int shardeal_voigt_place[9] = {0, 5, 4, 5, 1, 3, 4, 3, 2};

/* Two characters for each atomic number. "X " is 0. */
#define SHARDEAL_ELEMENT_COUNT 119
static const char shardeal_element_symbols[256] =
    "X H HeLiBeB C N O F NeNaMgAlSiP S ClArK CaScTiV CrMnFeCoNiCu"
    "ZnGaGeAsSeBrKrRbSrY ZrNbMoTcRuRhPdAgCdInSnSbTeI XeCsBaLaCePr"
    "NdPmSmEuGdTbDyHoErTmYbLuHfTaW ReOsIrPtAuHgTlPbBiPoAtRnFrRaAc"
    "ThPaU NpPuAmCmBkCfEsFmMdNoLrRfDbSgBhHsMtDsRgCnNhFlMcLvTsOg";

/* Such as "total_charge". NULL for SHARDEAL_NO_ROLE, and after the last role. */
SHARDEAL_API const char *shardeal_field_role_name(shardeal_field_role role);

/* Sets *field to the field that fills a role, or to -1 if the data has none. A gradient fills the
 * role of the forces, and the caller turns its sign.
 *
 * SHARDEAL_ERROR_DATA if that is in doubt: two fields have the role, or none has it and one looks
 * like it, as dft_energy does, or a choice of fields has left it out. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_find_role(const shardeal_schema *schema,
                                                           shardeal_field_role role, int *field,
                                                           shardeal_error *error);

/* Declares roles, and then units, as the options of those names do: "energy=dft_energy,stress=none"
 * and "pos=bohr". Either may be NULL. After a failure, some fields may have changed. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_declare(shardeal_schema *schema, const char *roles,
                                                         const char *units, shardeal_error *error);

/* A field's role as files record it: "energy", "spare energy", "not fixed", "none" for a field that
 * was declared to fill no role, or empty. */
typedef struct shardeal_role_text {
  char text[32];
} shardeal_role_text;
SHARDEAL_API shardeal_role_text shardeal_field_role_text(const shardeal_field *field);

/* Gives one field such a role, and leaves the others alone. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_set_role(shardeal_schema *schema,
                                                          const char *field, const char *text,
                                                          shardeal_error *error);

/* Makes `flag` say which samples have the field. With NULL, all of them do. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_set_presence(shardeal_schema *schema,
                                                              const char *field, const char *flag,
                                                              shardeal_error *error);

/* Copies the names of a field's codes. A count of 0 takes them away. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_set_categories(shardeal_schema *schema,
                                                                const char *field,
                                                                const char *const *names,
                                                                int64_t count,
                                                                shardeal_error *error);

/* Takes another field's `grid`. Fields whose grids are known, and differ, don't join. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_set_grid(shardeal_schema *schema,
                                                          const char *field, const char *grid,
                                                          shardeal_error *error);

/* Makes a schema of the named fields of `from`, with all that they mean and with their flags.
 * `new_names` renames them; it, or an entry, may be NULL. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_select(const shardeal_schema *from,
                                                        const char *const *fields,
                                                        const char *const *new_names, int count,
                                                        shardeal_schema **chosen,
                                                        shardeal_error *error);

/* What a field's values are multiplied by to be in angstrom and eV. It is 1 for a field that names
 * no units or whose role has none, and NaN for units that are not known. */
SHARDEAL_API double shardeal_field_scale(const shardeal_field *field);

/* Gives each field with a role the units that follow from "length=angstrom,energy=eV", and sets
 * factors[field] to what its values must be multiplied by. A quantity that is not named keeps the
 * unit of the positions, or of the energy. After a failure, some fields may have changed. */
SHARDEAL_CHECKED shardeal_status shardeal_schema_convert(shardeal_schema *schema, const char *units,
                                                         double *factors, shardeal_error *error);

/* Multiplies floats by such a factor, in float64. They may be unaligned, and `to` may be `from`. */
SHARDEAL_CHECKED shardeal_status shardeal_scale(const void *from, void *to, shardeal_type type,
                                                int64_t count, double factor,
                                                shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
